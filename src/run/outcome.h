/* The summaries of several runs as one. A zeroed one is empty and ready. */
#pragma once

#include "base/table.h"
#include "view/view.h"

struct outcome {
    struct run_summary sum;
    VEC(struct probe_summary) probes;
    VEC(const char *) gaps;
    struct table by_name;
    struct arena arena;
    bool lacks_duration; /* some run did not tell its own */
};

/* `record` is a run's summary, or NULL if it has none; `lost` is the sum of its `lost` records. */
void outcome_add(struct outcome *outcome, const struct value *record, uint64_t lost);
/* Says on standard error what is missing, and keeps that for the summary. */
PRINTF_LIKE(2) void outcome_note_gap(struct outcome *outcome, const char *format, ...);
/* It lasts until the outcome changes. */
const struct run_summary *outcome_summary(struct outcome *outcome);
void outcome_free(struct outcome *outcome);
