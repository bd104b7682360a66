/* What the buckets of a histogram tell of the values in them. */
#pragma once

#include "event/answer.h"
#include "view/statistics.h"

/* As if each bucket's values lay evenly across it. Those beyond an open end lie at that end. */
struct moments distribution_moments(const struct answer_entry *entry);

struct percentile {
    double value;
    double spread;      /* from the sampling and the bucket's width */
    double least, most; /* bounds on the true one; infinite if there are too few values to say */
};

/* The entry must have a bucket. */
struct percentile distribution_percentile(const struct answer_entry *entry, unsigned percent);
