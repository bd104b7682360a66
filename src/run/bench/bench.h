/* Runs a command again and again, and measures each run. It needs no privilege. */
#pragma once

#include "run/targets.h"

struct bench_setup {
    struct targets *targets; /* a command that has not been started */
    char *const *argv;
    const char *output;
    uint32_t runs, warm_ups;
    uint64_t period; /* of the timeline */
    bool json, quiet, shows_output;
};

/* Returns the exit status: the command's own if a run fails. */
int bench_run(const struct bench_setup *setup, struct error *error);
