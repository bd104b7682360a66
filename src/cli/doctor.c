#include "cli/options.h"
#include "run/checkup.h"

static int run(const struct settings *settings, struct error *error)
{
    if (settings->words.count || settings->target.command) {
        error_set(error, "doctor takes no arguments, but was given '%s'",
                  settings->words.count ? settings->words.items[0] : "--");
        return EXIT_USAGE;
    }
    struct output output;
    if (!output_open(&output, NULL, error))
        return EXIT_FAILURE;
    bool healthy = checkup_run(&output.pending);
    return output_close(&output, error) && healthy ? EXIT_SUCCESS : EXIT_FAILURE;
}

const struct command *command_doctor(void)
{
    static const struct command doctor = {
        .name = "doctor",
        .question = "What works on this machine, and what would fix the rest?",
        .usage = "glim doctor",
        .description = "Tries each kernel feature and privilege that glim needs, on a process of its own. It "
                       "exits with 1 if\n"
                       "tracing cannot work.",
        .examples = "  sudo glim doctor\n",
        .bit = FOR_DOCTOR,
        .run = run,
    };
    return &doctor;
}
