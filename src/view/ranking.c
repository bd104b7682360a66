#include "view/ranking.h"

#include "base/memory.h"

#include <stdlib.h>

#define ORDER(a, b) (((a) > (b)) - ((a) < (b)))

static bool is_negative(const struct value *value)
{
    return value->kind == VALUE_SIGNED && (int64_t)value->number < 0;
}

static int compare_lists(const struct value *a, const struct value *b);

static int compare_bytes(const struct value *a, const struct value *b)
{
    size_t shared = MIN(a->size, b->size);
    int order = shared ? memcmp(a->bytes, b->bytes, shared) : 0;
    return order ? order : ORDER(a->size, b->size);
}

/* Integers go by their bits, so negative keys come last, as in bpftrace. */
static int compare_values(const struct value *a, const struct value *b)
{
    if (value_is_integer(a) && value_is_integer(b))
        return ORDER(a->number, b->number);
    if (a->kind != b->kind)
        return ORDER(a->kind, b->kind);
    switch (a->kind) {
    case VALUE_NULL:
        return 0;
    case VALUE_BOOL:
    case VALUE_ADDRESS:
        return ORDER(a->number, b->number);
    case VALUE_FLOAT:
        return ORDER(a->real, b->real);
    case VALUE_ABSENT:
        return ORDER(a->absence, b->absence);
    case VALUE_STRING:
    case VALUE_BYTES:
        return compare_bytes(a, b);
    case VALUE_DIGITS:
    case VALUE_NAME:
        return strcmp(a->label, b->label);
    default:
        return compare_lists(a->first, b->first);
    }
}

static int compare_lists(const struct value *a, const struct value *b)
{
    for (; a && b; a = a->next, b = b->next) {
        int order = compare_values(a, b);
        if (order)
            return order;
    }
    return (a != NULL) - (b != NULL);
}

static struct value divided(struct value value, uint64_t divisor)
{
    if (!divisor || !value_is_integer(&value))
        return value;
    value.number = is_negative(&value) ? -(-value.number / divisor) : value.number / divisor;
    return value;
}

struct value entry_total(const struct script_map *map, const struct answer_entry *entry)
{
    return (struct value){.kind = map->is_signed ? VALUE_SIGNED : VALUE_UNSIGNED, .number = entry->total};
}

struct value entry_value(const struct script_map *map, const struct answer_entry *entry, uint64_t divisor)
{
    struct value count = {.kind = VALUE_UNSIGNED};
    switch (map->kind) {
    case MAP_VALUE:
        return divided(*entry->value, divisor);
    case MAP_SUM:
    case MAP_MIN:
    case MAP_MAX:
        return divided(entry_total(map, entry), divisor);
    case MAP_AVG:
    case MAP_STATS:
        return entry->count ? divided(divided(entry_total(map, entry), entry->count), divisor) : count;
    case MAP_HIST:
    case MAP_LHIST:
        for (size_t i = 0; i < entry->bucket_count; i++)
            count.number += entry->buckets[i].count;
        return divided(count, divisor);
    default:
        count.number = entry->count;
        return divided(count, divisor);
    }
}

/* What is not an integer is less than any, and equal to its like. */
static int compare_amounts(const struct value *a, const struct value *b)
{
    if (!value_is_integer(a) || !value_is_integer(b))
        return value_is_integer(a) - value_is_integer(b);
    return is_negative(a) != is_negative(b) ? is_negative(b) - is_negative(a) : ORDER(a->number, b->number);
}

static int compare_entries(const void *left, const void *right, void *context)
{
    const struct script_map *map = context;
    const struct answer_entry *a = *(const struct answer_entry *const *)left;
    const struct answer_entry *b = *(const struct answer_entry *const *)right;
    struct value a_value = entry_value(map, a, 0), b_value = entry_value(map, b, 0);
    int order = compare_amounts(&a_value, &b_value);
    if (!order)
        return compare_lists(a->key, b->key);
    return map->kind == MAP_LATENCY ? -order : order;
}

struct ranking ranking_of(const struct answer *answer, uint64_t top)
{
    const struct answer_entry **entries = allocate_zeroed(answer->count + 1, sizeof *entries);
    for (size_t i = 0; i < answer->count; i++)
        entries[i] = &answer->entries[i];
    qsort_r(entries, answer->count, sizeof *entries, compare_entries, (void *)answer->map);
    size_t kept = top ? MIN(top, answer->count) : answer->count;
    memmove(entries, entries + answer->count - kept, kept * sizeof *entries);
    return (struct ranking){entries, kept};
}

struct ranking ranking_for_print(const struct answer *answer)
{
    return ranking_of(answer, answer->map->kind == MAP_STATS ? 0 : answer->top);
}

struct ranking ranking_largest(const struct answer *answer, uint64_t top)
{
    struct ranking ranking = ranking_of(answer, 0);
    for (size_t i = 0; answer->map->kind != MAP_LATENCY && i < ranking.count / 2; i++) {
        const struct answer_entry *smaller = ranking.entries[i];
        ranking.entries[i] = ranking.entries[ranking.count - 1 - i];
        ranking.entries[ranking.count - 1 - i] = smaller;
    }
    ranking.count = MIN(ranking.count, top);
    return ranking;
}

void ranking_free(struct ranking *ranking)
{
    free(ranking->entries);
}

struct bucket_walk bucket_walk_start(const struct script_map *map, const struct answer_entry *entry)
{
    if (!entry->bucket_count)
        return (struct bucket_walk){0};
    return (struct bucket_walk){map, entry->buckets, entry->buckets + entry->bucket_count,
                                map->is_irregular ? 0 : answer_bucket_index(map, entry->buckets[0].low)};
}

bool bucket_walk_next(struct bucket_walk *walk, struct bucket *out)
{
    if (walk->next == walk->end)
        return false;
    bool reached = walk->map->is_irregular || answer_bucket_index(walk->map, walk->next->low) <= walk->index;
    *out = reached ? *walk->next++ : answer_bucket(walk->map, walk->index);
    walk->index++;
    return true;
}
