/* The contents of a script's map at one moment. */
#pragma once

#include "event/value.h"
#include "plan/plan.h"

/* The values from `low` to `high`, both included. The ends of the range are INT64_MIN and INT64_MAX. */
struct bucket {
    int64_t low, high;
    uint64_t count;
};

struct answer_entry {
    const struct value *key;   /* a list; NULL in a map without keys */
    const struct value *value; /* MAP_VALUE */
    uint64_t count;            /* of the values that went in */
    uint64_t total; /* their sum, which is signed if the map is; for MAP_MIN and MAP_MAX, that extreme */
    const struct bucket *buckets; /* histograms: those that are not empty, in ascending order */
    size_t bucket_count;
    uint64_t errors, longest; /* MAP_LATENCY */
};

struct answer {
    const struct script_map *map;
    const struct answer_entry *entries; /* in no order */
    size_t count;
    uint64_t top, divisor; /* as given to print, or 0 */
    double watched;        /* the least share of the time for which any probe that feeds it was on */
    bool interim;          /* nobody printed it: it is for a view that redraws */
    uint64_t epoch;        /* how often the map had been emptied; an answer replaces the last of its epoch */
    bool ends_epoch;       /* the map is emptied now */
    bool lacks_sums;       /* of a histogram's values */
    bool lacks_keys;       /* there were too many to add up */
};

/* Bucket `index` of a histogram, counted from 0 for the one below its range. */
struct bucket answer_bucket(const struct script_map *map, uint32_t index);
/* The index of the bucket that holds a value. */
uint32_t answer_bucket_index(const struct script_map *map, int64_t value);
/* For a map that was saved, which has no `id`: works out its bounds from the answer's buckets. */
void answer_guess_buckets(const struct answer *answer, struct script_map *map);
/* For qsort. */
int bucket_compare(const void *left, const void *right);
const char *map_kind_name(enum map_kind kind);
