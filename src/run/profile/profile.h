/* One profile, from opening the perf events to the summary. */
#pragma once

#include "run/showing.h"
#include "run/targets.h"

struct profile_setup {
    struct targets *targets;
    char *const *argv;
    struct showing showing;
    uint64_t period;          /* between samples, in nanoseconds; 0 for time off the CPU */
    uint64_t duration, count; /* 0 for no limit */
    double budget;            /* a share of one core; 0 for none */
    uint32_t top;
    bool quiet;
};

/* Runs until the targets exit, a limit is reached or a signal comes. Sets *status to that of a launched
 * command that has ended. */
bool profile_run(const struct profile_setup *setup, int *status, struct error *error);
/* Says what that would do. */
bool profile_explain(const struct profile_setup *setup, struct text *out, struct error *error);
