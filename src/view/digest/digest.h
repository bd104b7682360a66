/* All that a run comes to, in bounded memory. The page, the metrics, the exports and comparisons are drawn
 * from it, whether its events are live or were saved. */
#pragma once

#include "event/answer.h"
#include "event/stack_tree.h"
#include "view/view.h"

struct digest;

enum digest_use {
    DIGEST_LIVE,   /* for the page; its heatmaps favour the latest minutes */
    DIGEST_SAVED,  /* the same, but they span the whole run */
    DIGEST_TOTALS, /* without heatmaps or single events */
};

struct digest *digest_new(enum digest_use use);
void digest_free(struct digest *digest);
void digest_start(struct digest *digest, const struct run_start *start);
void digest_take(struct digest *digest, const struct event *event);
void digest_advance(struct digest *digest, uint64_t time);
void digest_finish(struct digest *digest, const struct run_summary *summary);

struct digest_probe {
    const char *name;
    bool is_off; /* the budget has it off now */
    uint64_t throttles;
    double watched; /* the share of the time for which it was on; 1 until the run has ended */
};

/* One `counters` record. */
struct digest_run {
    const char *source; /* or NULL */
    uint32_t run;
    const struct value *values;
};

struct digest_point {
    uint64_t time;
    double value;
};

/* One value of `sample` records that is a number. */
struct digest_series {
    const char *name, *source;
    uint32_t run;
    uint64_t count;               /* of all samples; `points` is thinned, and keeps the extremes */
    double latest, mean, squares; /* `squares` sums the squared distances from the mean */
    VEC(struct digest_point) points;
    uint64_t step;
};

struct digest_facts {
    uint64_t wall_time, duration; /* when it began, and how long it has run */
    uint64_t probed; /* once it has ended, for how long its probes were in place, summed over the sources */
    uint64_t events, lost;
    double overhead; /* once it has ended */
    bool is_live, has_ended;
    VEC(struct run_source) sources; /* empty in a live run */
    VEC(const char *) gaps;         /* what is missing from the results, a sentence each */
    VEC(struct digest_probe) throttled;
    VEC(struct digest_run) runs;
    VEC(struct digest_series) series;
};

const struct digest_facts *digest_facts(const struct digest *digest);

/* The share of the time for which a probe was on. For NULL, or a name that is no probe's, the least of all.
 */
double digest_watched(const struct digest *digest, const char *name);

/* The total of a map over all sources, with what was cleared from it. Events are added up as maps too:
 *
 *   "calls"     MAP_LATENCY of the returns, keyed by function
 *   "syscalls"  MAP_LATENCY, keyed by name
 *   "hits"      MAP_COUNT of lines, USDT probes and calls that have no return, keyed by the probe
 *
 * Those names have no @. */
struct digest_map {
    struct answer answer;
    bool is_of_events;
    /* An entry's `total` is the sum of its values, except in MAP_VALUE, MAP_MIN and MAP_MAX; and in MAP_HIST
     * and MAP_LHIST only if this is set. */
    bool has_sums;
};

size_t digest_map_count(const struct digest *digest);
/* Maps keep their indices. It lasts as long as the arena and the digest. */
struct digest_map digest_map(const struct digest *digest, size_t index, struct arena *arena);

enum flame_unit {
    FLAME_SAMPLES,     /* on a CPU; the tree has their nanoseconds too */
    FLAME_NANOSECONDS, /* off it */
    FLAME_COUNT,       /* of events with stacks, or whatever a map with stacks as keys adds up */
};

struct digest_flame {
    const char *name; /* "cpu", "off-cpu", "stacks" for --stack, or a map's */
    enum flame_unit unit;
    const struct stack_tree *tree; /* never empty */
};

/* Visits each, in the order of the names above. A tree lasts only for its visit. */
void digest_each_flame(const struct digest *digest,
                       void (*visit)(void *context, const struct digest_flame *flame), void *context);
