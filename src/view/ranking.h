/* An answer's entries in the order in which they are shown, and the numbers that they stand for. */
#pragma once

#include "event/answer.h"

struct ranking {
    const struct answer_entry **entries;
    size_t count;
};

/* Smallest value first, as bpftrace has it, but a latency map's busiest entry first. Ties, and values that
 * are not numbers, go by key. Only the last `top` are kept, unless that is 0. */
struct ranking ranking_of(const struct answer *answer, uint64_t top);
/* What `print` shows: a map of stats ignores its top. */
struct ranking ranking_for_print(const struct answer *answer);
/* At most `top` entries, largest first. */
struct ranking ranking_largest(const struct answer *answer, uint64_t top);
void ranking_free(struct ranking *ranking);

/* The entry's value, count, sum, extreme or mean; for a histogram, how many values it holds. An integer is
 * divided by `divisor`, unless that is 0. */
struct value entry_value(const struct script_map *map, const struct answer_entry *entry, uint64_t divisor);
struct value entry_total(const struct script_map *map, const struct answer_entry *entry);

/* Goes from a histogram's first bucket with a count to its last, through the empty ones between. */
struct bucket_walk {
    const struct script_map *map;
    const struct bucket *next, *end;
    uint32_t index;
};

struct bucket_walk bucket_walk_start(const struct script_map *map, const struct answer_entry *entry);
bool bucket_walk_next(struct bucket_walk *walk, struct bucket *out);
