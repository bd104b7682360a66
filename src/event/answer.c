#include "event/answer.h"

enum {
    MOST_BITS = 8,
    MOST_STEPS = 1000,
};

static uint32_t linear_count(const struct script_map *map)
{
    return (uint32_t)(((uint64_t)map->high - (uint64_t)map->low) / (uint64_t)map->step);
}

struct bucket answer_bucket(const struct script_map *map, uint32_t index)
{
    if (!index)
        return (struct bucket){INT64_MIN, map->kind == MAP_LHIST ? map->low - 1 : -1, 0};
    uint64_t step = index - 1;
    if (map->kind == MAP_LHIST) {
        int64_t low = (int64_t)((uint64_t)map->low + step * (uint64_t)map->step);
        return (struct bucket){low, step < linear_count(map) ? low + map->step - 1 : INT64_MAX, 0};
    }
    uint64_t octave = step >> map->bits, shift = octave ? octave - 1 : 0;
    if (shift + map->bits >= 63)
        return (struct bucket){INT64_MAX, INT64_MAX, 0};
    uint64_t low = (low_bits(step, map->bits) | (octave ? UINT64_C(1) << map->bits : 0)) << shift;
    return (struct bucket){(int64_t)low, (int64_t)(low + (UINT64_C(1) << shift) - 1), 0};
}

uint32_t answer_bucket_index(const struct script_map *map, int64_t value)
{
    if (value < (map->kind == MAP_LHIST ? map->low : 0))
        return 0;
    if (map->kind != MAP_LHIST)
        return 1 + (uint32_t)vm_bucket((uint64_t)value, map->bits);
    return 1 + (uint32_t)MIN(((uint64_t)value - (uint64_t)map->low) / (uint64_t)map->step, linear_count(map));
}

const char *map_kind_name(enum map_kind kind)
{
    static const char *const names[] = {
        [MAP_VALUE] = "value", [MAP_COUNT] = "count",     [MAP_SUM] = "sum",     [MAP_MIN] = "min",
        [MAP_MAX] = "max",     [MAP_AVG] = "avg",         [MAP_STATS] = "stats", [MAP_HIST] = "hist",
        [MAP_LHIST] = "lhist", [MAP_LATENCY] = "latency",
    };
    return names[kind];
}

int bucket_compare(const void *left, const void *right)
{
    const struct bucket *a = left, *b = right;
    return a->low != b->low ? COMPARE(a->low, b->low) : COMPARE(a->high, b->high);
}

static void fit_bucket(struct script_map *map, const struct bucket *bucket)
{
    const uint64_t width = (uint64_t)bucket->high - (uint64_t)bucket->low + 1;
    const bool is_closed = bucket->low != INT64_MIN && bucket->high != INT64_MAX;
    if (map->kind == MAP_LHIST && (bucket->low != INT64_MIN || bucket->high != INT64_MAX)) {
        map->low = MIN(map->low, bucket->low == INT64_MIN ? bucket->high + 1 : bucket->low);
        map->high = MAX(map->high, bucket->high == INT64_MAX ? bucket->low : bucket->high + 1);
        map->step = is_closed ? (int64_t)MIN(width, INT64_MAX) : map->step;
    } else if (is_closed && bucket->low > 0 && width <= (uint64_t)bucket->low) {
        map->bits =
            MAX(map->bits, (uint32_t)(__builtin_clzll(width) - __builtin_clzll((uint64_t)bucket->low)));
    }
}

static bool has_shape(const struct answer *answer, const struct script_map *map)
{
    if (map->kind == MAP_LHIST
            ? map->high < map->low ||
                  ((uint64_t)map->high - (uint64_t)map->low) / (uint64_t)map->step > MOST_STEPS
            : map->bits > MOST_BITS)
        return false;
    for (const struct answer_entry *entry = answer->entries; entry < answer->entries + answer->count;
         entry++) {
        for (size_t i = 0; i < entry->bucket_count; i++) {
            const struct bucket expected =
                answer_bucket(map, answer_bucket_index(map, entry->buckets[i].low));
            if (bucket_compare(&expected, &entry->buckets[i]))
                return false;
        }
    }
    return true;
}

void answer_guess_buckets(const struct answer *answer, struct script_map *map)
{
    if (map->kind < MAP_HIST)
        return;
    map->bits = 0;
    map->low = INT64_MAX;
    map->high = INT64_MIN;
    map->step = 0;
    for (const struct answer_entry *entry = answer->entries; entry < answer->entries + answer->count; entry++)
        for (size_t i = 0; i < entry->bucket_count; i++)
            fit_bucket(map, &entry->buckets[i]);
    if (!map->step)
        map->step = (int64_t)MAX(MIN((uint64_t)map->high - (uint64_t)map->low, INT64_MAX), 1);
    map->is_irregular = !has_shape(answer, map);
}
