/* A histogram over time, in a bounded number of columns. */
#pragma once

#include "base/vec.h"
#include "event/answer.h"

struct heat_row {
    int64_t low, high;
    size_t number; /* its place in each column */
};

struct heat_column {
    VEC_FIELDS(int64_t); /* by row; it can be shorter than the rows */
};

/* Set `step` and `longest_step`, and zero the rest. As time passes, neighbouring columns are joined and the
 * step doubles. Once it may not, the oldest columns go. */
struct heat {
    uint64_t step, longest_step;
    uint64_t first; /* the time of the first column, in steps */
    VEC(struct heat_column) columns;
    VEC(struct heat_row) rows; /* ascending */
    int64_t total;
};

/* `count` replaces the bucket's own, and is negative to take back part of what is about to be added. */
void heat_add(struct heat *heat, uint64_t time, const struct bucket *bucket, int64_t count);
/* Adds empty columns up to that time. */
void heat_reach(struct heat *heat, uint64_t time);
void heat_free(struct heat *heat);
