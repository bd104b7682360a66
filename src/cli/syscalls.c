#include "cli/inquiry.h"
#include "cli/syscall_options.h"
#include "run/prepare.h"

static bool check_usage(const struct settings *settings, struct error *error)
{
    if (settings->words.count)
        return fail(
            error,
            "syscalls takes no '%s'; put -- before a command to launch, or choose calls with -e trace=SET",
            settings->words.items[0]);
    if (settings->only_counts && settings->stack)
        return fail(error, "-c shows no calls, so it cannot go with --stack");
    return settings_check_target(settings, error);
}

static int run(const struct settings *settings, struct error *error)
{
    struct syscall_request request;
    if (!check_usage(settings, error) || !syscall_request_from(settings, &request, error))
        return EXIT_USAGE;
    struct inquiry inquiry;
    bool ok = inquiry_open(&inquiry, settings, &settings->target, error);
    inquiry.plan.shows_stacks = settings->stack;
    inquiry.setup.style = settings->style;
    inquiry.setup.showing.new_view =
        settings->only_counts ? settings->json ? syscall_counts_json_view_new : syscall_counts_view_new
        : settings->json      ? json_view_new
                              : strace_view_new;
    ok = ok &&
         prepare_trace(&inquiry.planner, &inquiry.question, &inquiry.targets,
                       &(struct trace_request){.syscalls = &request}, error) &&
         inquiry_run(&inquiry, error);
    return inquiry_close(&inquiry, ok, error);
}

const struct command *command_syscalls(void)
{
    static const struct command syscalls = {
        .name = "syscalls",
        .question = "What is it asking the kernel?",
        .usage = "glim syscalls [OPTION]... TARGET",
        .description =
            "Shows each system call, signal and exit in strace's format, without stopping the program.",
        .examples = "  glim syscalls -p 1234\n"
                    "  glim syscalls -f -p 1234 -e trace=%file -Z\n"
                    "  glim syscalls --container 3f2a -y -T --slower 10ms\n"
                    "  glim syscalls -c -- make\n",
        .bit = FOR_SYSCALLS,
        .run = run,
    };
    return &syscalls;
}
