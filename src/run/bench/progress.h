/* The line on standard error that says how far a benchmark has come. */
#pragma once

#include "base/text.h"

struct progress {
    uint32_t warm_ups, runs;
    bool is_quiet, redraws;
    bool is_drawn;
    uint32_t done; /* with the warm-ups */
    uint64_t spent, next_draw;
};

/* Appends "warm-up 1 of 2" or "run 3 of 5", for the one under way. */
void progress_name_run(const struct progress *progress, struct text *out);
void progress_draw(struct progress *progress, uint64_t elapsed);
void progress_end_run(struct progress *progress, uint64_t elapsed);
/* Before anything else is written to the terminal. */
void progress_erase(struct progress *progress);
