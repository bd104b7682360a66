#include "run/profile/profile.h"
#include "base/clock.h"
#include "cli/showing_options.h"

#define BUDGET_WHEN_ATTACHING 0.10

enum {
    USUAL_FREQUENCY = 99 /* out of step with timers, which like round numbers */
};

static bool check_usage(const struct settings *settings, struct error *error)
{
    if (settings->words.count)
        return fail(error, "profile takes no '%s'; put -- before a command to launch, or -p before a pid",
                    settings->words.items[0]);
    if (settings->off_cpu && settings->frequency)
        return fail(error, "--off-cpu times every wait, so it takes no -F; --budget bounds its cost");
    return settings_check_target(settings, error);
}

static bool explain(const struct profile_setup *setup, const char *path, struct error *error)
{
    CLEANUP(text_free) struct text text = {0};
    struct output output;
    if (!profile_explain(setup, &text, error) || !output_open(&output, path, error))
        return false;
    text_add(&output.pending, text_string(&text));
    return output_close(&output, error);
}

static int run(const struct settings *settings, struct error *error)
{
    if (!check_usage(settings, error))
        return EXIT_USAGE;
    struct targets targets;
    struct profile_setup setup = {
        .targets = &targets,
        .argv = settings->argv,
        .period =
            settings->off_cpu ? 0 : SECOND / (settings->frequency ? settings->frequency : USUAL_FREQUENCY),
        .duration = settings->duration,
        .count = settings->count,
        .budget = settings->budget >= 0      ? settings->budget
                  : settings->target.command ? 0
                                             : BUDGET_WHEN_ATTACHING,
        .top = settings->top,
        .quiet = settings->quiet,
    };
    int status = EXIT_SUCCESS;
    const bool ok = targets_open(&targets, &settings->target, error) &&
                    (settings->explain ? explain(&setup, settings->output, error)
                                       : showing_from(settings, profile_view_new, &setup.showing, error) &&
                                             profile_run(&setup, &status, error));
    showing_close(&setup.showing);
    targets_close(&targets);
    if (ok)
        error->text[0] = '\0';
    return ok ? status : EXIT_FAILURE;
}

const struct command *command_profile(void)
{
    static const struct command profile = {
        .name = "profile",
        .question = "Where does the CPU time go?",
        .usage = "glim profile [OPTION]... TARGET",
        .description =
            "Samples call stacks, and lists the functions with the largest shares. With --off-cpu it\n"
            "shows where threads wait instead.",
        .examples = "  glim profile -p 1234 -d 10s\n"
                    "  glim profile -F 999 -- ./server --once\n"
                    "  glim profile --off-cpu --container 3f2a\n"
                    "  glim profile -p 1234 --web 8080\n"
                    "  glim profile -p 1234 -d 30s --json -o run.jsonl\n",
        .bit = FOR_PROFILE,
        .run = run,
    };
    return &profile;
}
