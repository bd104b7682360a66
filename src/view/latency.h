/* The answer of `trace --hist`. */
#pragma once

#include "base/text.h"
#include "event/answer.h"

/* The middle of the bucket that holds that rank, and at most the longest call. With 4 bits or more to the
 * map, that is within 1/32 of the true value. */
uint64_t latency_percentile(const struct answer_entry *entry, unsigned percent);
/* A table with a row for each entry, and then their histograms. */
void latency_write(struct text *out, const struct answer *answer, bool is_go);
