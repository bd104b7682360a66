#include "run/bench/bench.h"
#include "base/clock.h"
#include "cli/options.h"

#define USUAL_PERIOD (100 * MILLISECOND)

enum {
    USUAL_RUNS = 5
};

static bool check_usage(const struct settings *settings, struct error *error)
{
    if (settings->words.count)
        return fail(error, "put the command after --, as in `glim bench -- %s`", settings->words.items[0]);
    if (!settings->target.command)
        return fail(error, "name a command to measure, as in `glim bench -- gzip -k data`");
    return !settings->every || settings->every >= MILLISECOND || fail(error, "--every takes 1ms or more");
}

static int run(const struct settings *settings, struct error *error)
{
    if (!check_usage(settings, error))
        return EXIT_USAGE;
    CLEANUP(targets_close) struct targets targets;
    if (!targets_open(&targets, &settings->target, error))
        return EXIT_FAILURE;
    return bench_run(&(struct bench_setup){.targets = &targets,
                                           .argv = settings->argv,
                                           .output = settings->output,
                                           .runs = settings->runs ? settings->runs : USUAL_RUNS,
                                           .warm_ups = settings->warm_ups,
                                           .period = settings->every ? settings->every : USUAL_PERIOD,
                                           .json = settings->json,
                                           .quiet = settings->quiet,
                                           .shows_output = settings->shows_output},
                     error);
}

const struct command *command_bench(void)
{
    static const struct command command = {
        .name = "bench",
        .question = "What did this run cost, and on what configuration?",
        .usage = "glim bench [OPTION]... -- COMMAND",
        .description =
            "Runs a command several times, and measures its time, memory, I/O and performance counters,\n"
            "with those of its descendants. It needs no privilege.",
        .examples = "  glim bench --runs 10 --warmup 1 -- ./server --self-test\n"
                    "  glim bench --json -o before.jsonl -- sh -c 'sort data | uniq -c'\n"
                    "  glim report --compare before.jsonl after.jsonl\n",
        .bit = FOR_BENCH,
        .run = run,
    };
    return &command;
}
