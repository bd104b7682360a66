#include "view/digest/heats.h"

#include "base/match.h"

enum {
    MOST_KEYED = 32,
    ROW_BITS = 2, /* of a logarithmic histogram: finer rows would be only noise */
};

static struct heat *heat_under(struct heats *heats, const struct value *key)
{
    heats->identity.length = 0;
    values_identify(&heats->identity, key);
    const char *identity = text_string(&heats->identity);
    vec_each (keyed, &heats->keyed)
        if (same(keyed->identity, identity))
            return &keyed->heat;
    if (!key || heats->keyed.count == MOST_KEYED)
        return NULL;
    const struct keyed_heat added = {values_copy(&heats->arena, key),
                                     arena_string(&heats->arena, identity, heats->identity.length),
                                     {heats->all.step, heats->all.longest_step, .first = heats->all.first}};
    return &vec_push(&heats->keyed, added)->heat;
}

static struct bucket row_for(enum map_kind kind, const struct bucket *bucket)
{
    const struct script_map rows = {.kind = MAP_HIST, .bits = ROW_BITS};
    const struct bucket wider = answer_bucket(&rows, answer_bucket_index(&rows, bucket->low));
    return kind != MAP_LHIST && wider.high >= bucket->high ? wider : *bucket;
}

void heats_add(struct heats *heats, uint64_t time, enum map_kind kind, const struct answer_entry *entry,
               bool is_added)
{
    struct heat *keyed = heat_under(heats, entry->key);
    for (size_t i = 0; i < entry->bucket_count; i++) {
        const struct bucket row = row_for(kind, &entry->buckets[i]);
        const int64_t count = (int64_t)(is_added ? entry->buckets[i].count : -entry->buckets[i].count);
        heat_add(&heats->all, time, &row, count);
        if (keyed)
            heat_add(keyed, time, &row, count);
    }
}

void heats_reach(struct heats *heats, uint64_t time)
{
    heat_reach(&heats->all, time);
    vec_each (keyed, &heats->keyed)
        heat_reach(&keyed->heat, time);
}

void heats_free(struct heats *heats)
{
    heat_free(&heats->all);
    vec_each (keyed, &heats->keyed)
        heat_free(&keyed->heat);
    vec_free(&heats->keyed);
    arena_free(&heats->arena);
    text_free(&heats->identity);
}
