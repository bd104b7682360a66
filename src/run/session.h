/* One run, from placing the probes to the summary. */
#pragma once

#include "engine/engine.h"
#include "plan/question/question.h"
#include "run/showing.h"
#include "run/targets.h"

struct session_setup {
    const struct plan *plan;
    const struct question *question;
    struct targets *targets;
    struct engine *engine;
    char *const *argv;
    struct showing showing;
    uint64_t duration, count; /* 0 for no limit */
    double budget;            /* a share of one core; 0 for none */
    uint64_t sampling;        /* if not 0, probes are on for one sample in each such period */
    struct strace_style style;
    bool quiet;
};

/* Runs until the targets exit, a limit is reached or a signal comes. Sets *status to that of a launched
 * command that has ended, or to what a script gave to exit. */
bool session_run(const struct session_setup *setup, int *status, struct error *error);
