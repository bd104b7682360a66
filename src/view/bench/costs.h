/* The `counters` records of a benchmark, added up by name. */
#pragma once

#include "view/amounts.h"
#include "view/statistics.h"

/* Among the values, these are no costs. The second ends the name of one that says what part of the time a
 * scaled counter was counting. */
#define EXIT_STATUS "exit_status"
#define COUNTED_SHARE "_counted_share"

struct cost {
    const char *name;
    struct moments moments;
    double least, most;
    double counted_share; /* the least of any run */
    enum absence absence; /* in some run */
};

/* A zeroed one is empty and ready. */
struct costs {
    VEC(struct cost) all;
    uint64_t runs;
    uint64_t failed; /* they are left out of all else, since they did other work */
    struct arena arena;
};

void costs_add_run(struct costs *costs, const struct value *values);
/* Or NULL. */
struct cost *costs_find(const struct costs *costs, const char *name);
void costs_free(struct costs *costs);
