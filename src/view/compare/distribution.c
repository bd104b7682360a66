#include "view/compare/distribution.h"

#include <math.h>

/* Standard deviations. Two such ranges that do not meet are about three apart. */
#define REACH 2.1

static double low_of(const struct bucket *bucket)
{
    return (double)(bucket->low == INT64_MIN ? bucket->high : bucket->low);
}

static double high_of(const struct bucket *bucket)
{
    return (double)(bucket->high == INT64_MAX ? bucket->low : bucket->high);
}

struct moments distribution_moments(const struct answer_entry *entry)
{
    struct moments moments = {0};
    for (const struct bucket *bucket = entry->buckets; bucket < entry->buckets + entry->bucket_count;
         bucket++) {
        const double count = (double)bucket->count, width = high_of(bucket) - low_of(bucket);
        moments_join(&moments,
                     (struct moments){count, low_of(bucket) + width / 2, count * width * width / 12});
    }
    return moments;
}

static const struct bucket *bucket_at(const struct answer_entry *entry, double rank)
{
    const struct bucket *bucket = entry->buckets;
    for (; bucket + 1 < entry->buckets + entry->bucket_count && rank > (double)bucket->count; bucket++)
        rank -= (double)bucket->count;
    return bucket;
}

/* How many values fall below the true percentile is binomial, so its rank is known to within that spread. */
struct percentile distribution_percentile(const struct answer_entry *entry, unsigned percent)
{
    const double count = distribution_moments(entry).count, rank = count * percent / 100,
                 deviation = sqrt(rank * (100 - percent) / 100), first = floor(rank - REACH * deviation),
                 last = ceil(rank + REACH * deviation) + 1;
    const struct bucket *middle = bucket_at(entry, rank);
    return (struct percentile){
        .value = (low_of(middle) + high_of(middle)) / 2,
        .spread =
            (high_of(bucket_at(entry, rank + deviation)) - low_of(bucket_at(entry, rank - deviation))) / 2,
        .least = first < 1 ? -INFINITY : (double)bucket_at(entry, first)->low,
        .most = last > count ? INFINITY : (double)bucket_at(entry, last)->high,
    };
}
