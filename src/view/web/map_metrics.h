/* One map as families of metrics. */
#pragma once

#include "view/web/map_series.h"

struct map_metrics {
    const char *stem;   /* of its names */
    const char *labels; /* that name the map, in glim's own metrics */
    struct map_series series;
};

/* Claims names for the map that no other metric has. `self` is zeroed; map_series_free frees it. */
void map_metrics_begin(struct map_metrics *self, const struct digest_map *map, struct claims *names,
                       size_t limit);
void map_metrics_write(struct map_metrics *self, struct text *out, const struct digest_map *map);
