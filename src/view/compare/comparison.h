/* Two runs side by side, before that is written in any form. */
#pragma once

#include "view/amounts.h"
#include "view/compare/compare.h"
#include "view/statistics.h"

enum {
    BEFORE,
    AFTER,
    SIDES
};

/* A difference counts if chance would bring it about less often than this. Among many keys or functions, some
 * would pass the first by luck. */
#define UNLIKELY 0.05
#define UNLIKELY_AMONG_MANY 0.003

enum verdict {
    VERDICT_UNKNOWN,
    VERDICT_SAME,
    VERDICT_HIGHER,
    VERDICT_LOWER,
};

struct measure {
    bool is_present;
    double value, count;
    double spread; /* a standard deviation, or NAN */
};

/* Names are fit for a terminal. */
struct result {
    const char *name;
    enum amount_unit unit;
    struct measure sides[SIDES];
    enum verdict verdict;
    bool starts_group;
};

struct difference {
    const char *name, *sides[SIDES]; /* NULL if absent */
};

struct function_change {
    const struct call_frame *frame;
    uint64_t own[SIDES];
    double moved; /* its share */
};

/* The stacks of both runs, by function. */
struct flame_pair {
    const char *name;
    enum flame_unit unit;
    struct stack_tree tree;
    uint64_t (*amounts)[SIDES]; /* for each node, of the stacks that end there */
    uint64_t totals[SIDES], nanoseconds[SIDES];
    VEC(struct function_change) functions; /* those whose share moved most come first */
};

struct comparison {
    struct compared runs[SIDES];
    const struct digest_facts *facts[SIDES];
    size_t top;       /* how many functions of a profile, and keys of a map */
    bool takes_rates; /* the runs watched for different times, so their totals say little */
    VEC(const char *) gaps;
    VEC(struct result) results;
    VEC(struct difference) configuration;
    VEC(struct flame_pair) flames;
    bool starts_group; /* with the next result */
    struct arena arena;
};

struct comparison comparison_make(struct compared before, struct compared after, size_t top);
void comparison_free(struct comparison *comparison);

/* 0.25 for 25% more; NAN if there is no such number. */
double result_change(const struct result *result);

/* For the parts: */
void compare_costs(struct comparison *comparison);
void compare_series(struct comparison *comparison);
void compare_maps(struct comparison *comparison);
void compare_flames(struct comparison *comparison);
/* Only the trees of `flames`, with no results. */
void comparison_pair_flames(struct comparison *comparison);
void compare_configuration(struct comparison *comparison);

PRINTF_LIKE(2) void comparison_note(struct comparison *comparison, const char *format, ...);
/* Text from a run, made fit for a terminal. */
const char *comparison_plain(struct comparison *comparison, const char *text);
/* `chance` is that of so large a difference between like runs, divided by the level at which one counts. With
 * NAN, only equal values get a verdict. */
struct result *comparison_add(struct comparison *comparison, const char *name, enum amount_unit unit,
                              const struct measure sides[SIDES], double chance);
/* An amount that adds up over `count` events, or 0 if that is not known. Where the runs saw different lengths
 * of time, its rate follows. `watched` is the share of each run that was seen. */
void comparison_add_total(struct comparison *comparison, const char *name, enum amount_unit unit,
                          const struct measure sides[SIDES], const double watched[SIDES]);
struct measure measure_of_moments(struct moments moments);
