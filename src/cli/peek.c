#include "base/clock.h"
#include "cli/inquiry.h"
#include "run/outside.h"
#include "run/prepare.h"

static bool check_usage(const struct settings *settings, struct error *error)
{
    if (!settings->words.count)
        return fail(error, "name something to read, as in `glim peek -p PID main.config`");
    if (!settings_check_target(settings, error))
        return false;
    return settings->at ||
           (!settings->target.command && !settings->target.everything && settings->target.pids.count <= 1) ||
           fail(error, "without --at, peek reads one running process; name it with -p PID");
}

static bool peek(struct inquiry *inquiry, struct filter *filter, struct error *error)
{
    const struct settings *settings = inquiry->settings;
    vec_each (text, &settings->words)
        if (!inquiry_parse(inquiry, "expression", *text, vec_push(&filter->shown, NULL), error))
            return false;
    inquiry->setup.sampling = settings->every ? settings->every
                              : settings->at || settings->count > 1 || settings->duration || settings->web
                                  ? SECOND
                                  : 0;
    if (settings->at) {
        const struct node *late = filter_needs_return(filter);
        inquiry->plan.grouped = true;
        return (!late || fail_at(error, late->span,
                                 "peek samples at a function's entry, where %s is not known", late->text)) &&
               prepare_trace(&inquiry->planner, &inquiry->question, &inquiry->targets,
                             &(struct trace_request){&settings->at, 1, false, .filter = filter}, error) &&
               inquiry_run(inquiry, error);
    }
    uint32_t pc;
    if (!filter->shown.count)
        return fail(error, "name something to show");
    struct module *module = outside_choose_file(&inquiry->targets, filter->shown.items[0], error);
    if (!module)
        return false;
    plan_add_module(&inquiry->plan, module);
    return plan_outside_sample(&inquiry->plan, &inquiry->question, filter, &pc, error) &&
           (settings->explain ? inquiry_run(inquiry, error) : outside_run(&inquiry->setup, pc, error));
}

static int run(const struct settings *settings, struct error *error)
{
    if (!check_usage(settings, error))
        return EXIT_USAGE;
    struct inquiry inquiry;
    struct filter filter = {.samples = true};
    bool ok = inquiry_open(&inquiry, settings, &settings->target, error) && peek(&inquiry, &filter, error);
    vec_free(&filter.shown);
    return inquiry_close(&inquiry, ok, error);
}

const struct command *command_peek(void)
{
    static const struct command command = {
        .name = "peek",
        .question = "What is in this variable right now?",
        .usage = "glim peek [OPTION]... EXPRESSION... TARGET",
        .description =
            "Reads globals, and what they point to, with no probe at all. With --at it samples at a\n"
            "function's entry, where its arguments are known too; the probe is on for one call in each "
            "period.",
        .examples = "  glim peek -p 1234 main.config 'len(main.sessions)'\n"
                    "  glim peek -p 1234 --every 500ms 'ring.write - ring.read'\n"
                    "  glim peek -p 1234 --at ring_push 'r.write - r.read'\n",
        .bit = FOR_PEEK,
        .run = run,
    };
    return &command;
}
