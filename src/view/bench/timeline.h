/* The samples of one run, as lines of bars. */
#pragma once

#include "event/value.h"

enum {
    TIMELINE_SERIES = 4,
    TIMELINE_COLUMNS = 60,
};

/* A zeroed one is empty and ready. When it is full, its columns are joined in pairs. */
struct timeline {
    uint32_t run;
    uint32_t halvings;
    uint64_t samples;
    double most[TIMELINE_SERIES];
    struct timeline_cell {
        double sum, count;
    } cells[TIMELINE_SERIES][TIMELINE_COLUMNS];
};

void timeline_add(struct timeline *timeline, const struct value *values);
void timeline_write(struct text *out, const struct timeline *timeline, int name_width);
