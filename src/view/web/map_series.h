/* The series of one map: which keys have one, and what each stands at. */
#pragma once

#include "event/answer.h"
#include "view/digest/digest.h"
#include "view/web/exposition.h"

/* A count that never falls, even if a script deletes what it is read from. */
struct rising {
    uint64_t now, before, shown;
};

struct series {
    const char *labels;
    bool is_present; /* the map has a number for it now */
    struct rising count, errors, total;
    metric_number level;    /* the value, extreme or signed sum; of a latency map, the longest */
    struct rising *buckets; /* one for each edge, and one above them */
};

struct map_series {
    struct arena arena;
    size_t limit;
    VEC(int64_t) edges; /* the highest value in each bucket. They never change. */
    VEC(struct series *) all;
    struct series *other; /* the last of `all`, once there are keys over the limit */
    size_t keys_over_limit;
    struct table by_key;
    struct claims labels;
};

/* `self` is zeroed. */
void map_series_begin(struct map_series *self, const struct script_map *map, size_t limit);
void map_series_update(struct map_series *self, const struct digest_map *map);
void map_series_free(struct map_series *self);
