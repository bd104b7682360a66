#include "event/tallies.h"

#include "base/match.h"

enum {
    KEY_LIMIT = 128 * 1024
};

struct counted_bucket {
    uint32_t index;
    uint64_t count;
};

struct tallied {
    const char *identity;
    struct tallied *alike; /* with the same hash */
    const struct value *key, *value;
    struct tally whole;
    uint64_t errors;
    VEC(struct counted_bucket) buckets;
};

static struct tallied *entry_for(struct tallies *tallies, const struct value *key)
{
    tallies->identity.length = 0;
    values_identify(&tallies->identity, key);
    const char *identity = text_string(&tallies->identity);
    uint64_t hash = hash_string(identity);
    struct tallied *first = table_get(&tallies->by_key, hash), *entry = first;
    while (entry && !same(entry->identity, identity))
        entry = entry->alike;
    if (entry || tallies->all.count == KEY_LIMIT)
        return entry;
    entry = arena_new(&tallies->arena, struct tallied);
    *entry = (struct tallied){arena_string(&tallies->arena, identity, tallies->identity.length), first,
                              .key = values_copy(&tallies->arena, key)};
    table_put(&tallies->by_key, hash, entry);
    vec_push(&tallies->all, entry);
    return entry;
}

bool tallies_add(struct tallies *tallies, const struct value *key, uint32_t bucket, struct tally tally,
                 const struct value *value)
{
    struct tallied *entry = entry_for(tallies, key);
    if (!entry)
        return false;
    entry->value = values_copy(&tallies->arena, value);
    entry->whole = (struct tally){entry->whole.total + tally.total, entry->whole.count + tally.count,
                                  MAX(entry->whole.largest, tally.largest)};
    entry->errors += bucket & LATENCY_ERROR_BUCKET ? tally.count : 0;
    bucket &= ~LATENCY_ERROR_BUCKET;
    vec_each (counted, &entry->buckets) {
        if (counted->index == bucket) {
            counted->count += tally.count;
            return true;
        }
    }
    if (tally.count)
        vec_push(&entry->buckets, (struct counted_bucket){bucket, tally.count});
    return true;
}

static int by_index(const void *left, const void *right)
{
    return COMPARE(((const struct counted_bucket *)left)->index,
                   ((const struct counted_bucket *)right)->index);
}

static struct answer_entry describe(struct arena *arena, const struct script_map *map,
                                    struct tallied *tallied)
{
    bool is_extreme = (map->kind == MAP_MIN || map->kind == MAP_MAX) && tallied->whole.count;
    struct answer_entry entry = {.key = tallied->key,
                                 .value = tallied->value,
                                 .count = tallied->whole.count,
                                 .errors = tallied->errors,
                                 .longest = tallied->whole.largest,
                                 .total = is_extreme ? tallied->whole.largest ^ extreme_mask(map)
                                                     : tallied->whole.total};
    if (map->kind == MAP_VALUE && !entry.value)
        entry.value = arena_copy(
            arena,
            &(struct value){.kind = map->is_signed ? VALUE_SIGNED : VALUE_UNSIGNED, .number = entry.total},
            sizeof *entry.value);
    if (map->kind < MAP_HIST)
        return entry;
    struct bucket *buckets = arena_array(arena, struct bucket, tallied->buckets.count);
    vec_sort(&tallied->buckets, by_index);
    vec_each (counted, &tallied->buckets) {
        buckets[entry.bucket_count] = answer_bucket(map, counted->index);
        buckets[entry.bucket_count++].count = counted->count;
    }
    entry.buckets = buckets;
    return entry;
}

void tallies_answer(struct tallies *tallies, struct arena *arena, const struct script_map *map,
                    struct answer *answer)
{
    struct answer_entry *entries = arena_array(arena, struct answer_entry, tallies->all.count);
    for (size_t i = 0; i < tallies->all.count; i++)
        entries[i] = describe(arena, map, tallies->all.items[i]);
    answer->map = map;
    answer->entries = entries;
    answer->count = tallies->all.count;
}

void tallies_zero(struct tallies *tallies)
{
    vec_each (entry, &tallies->all) {
        (*entry)->whole = (struct tally){0};
        (*entry)->buckets.count = 0;
    }
}

void tallies_free(struct tallies *tallies)
{
    vec_each (entry, &tallies->all)
        vec_free(&(*entry)->buckets);
    vec_free(&tallies->all);
    table_free(&tallies->by_key);
    text_free(&tallies->identity);
    arena_free(&tallies->arena);
}
