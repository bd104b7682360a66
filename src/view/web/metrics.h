/* A run's counts, sums and histograms in the Prometheus text format. */
#pragma once

#include "view/digest/digest.h"

/* It remembers which keys it has let through, so that a series neither vanishes nor falls. */
struct metrics;

/* `series_limit` is the most keys of each map that get labels of their own; 0 for the default. */
struct metrics *metrics_new(uint32_t series_limit);
void metrics_free(struct metrics *self);
void metrics_write(struct metrics *self, struct text *out, const struct digest *digest);
