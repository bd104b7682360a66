/* A run's measurements as events: a timeline of samples, and then its counters. */
#pragma once

#include "run/bench/keeper.h"
#include "view/view.h"

struct moment_of_run {
    uint64_t time;
    struct usage usage;
};

struct run_records {
    struct view *view;
    uint32_t run;
    uint64_t period;
    bool has_traffic;
    uint64_t most_memory; /* that all its processes were seen to hold at once */

    struct moment_of_run shown, held; /* the latest is held back, since the run may end just after it */
};

void records_sample(struct run_records *records, uint64_t began, struct moment_of_run now);
void records_finish(struct run_records *records, uint64_t began, const struct run_cost *cost);
/* As a shell gives it. */
int run_status(const struct run_cost *cost);
