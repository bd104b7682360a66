/* Pairs the maps of two runs by name, and their entries by key. */
#include "base/escape.h"
#include "base/match.h"
#include "view/compare/entries.h"
#include "view/script_values.h"

#include <math.h>

enum {
    MOST_RESULTS = 5000,
    LONGEST_KEY = 200,
};

struct keyed {
    const char *identity;
    const struct answer_entry *entry;
    int side;
};

struct entry_pairs {
    VEC_FIELDS(struct entry_pair);
};

static int by_identity(const void *left, const void *right)
{
    const struct keyed *a = left, *b = right;
    const int order = strcmp(a->identity, b->identity);
    return order ? order : a->side - b->side;
}

static int most_moved_first(const void *left, const void *right)
{
    const struct entry_pair *a = left, *b = right;
    return a->moved != b->moved ? COMPARE(b->moved, a->moved) : COMPARE(a->order, b->order);
}

static const char *identity_of(struct arena *arena, struct text *scratch, const struct value *values)
{
    scratch->length = 0;
    values_identify(scratch, values);
    return arena_string(arena, text_string(scratch), scratch->length);
}

static struct entry_pairs pair_entries(const struct digest_map maps[SIDES])
{
    CLEANUP(arena_free) struct arena arena = {0};
    CLEANUP(text_free) struct text scratch = {0};
    VEC(struct keyed) all = {0};
    struct entry_pairs pairs = {0};
    for (int side = 0; side < SIDES; side++) {
        for (size_t i = 0; i < maps[side].answer.count; i++) {
            const struct answer_entry *entry = &maps[side].answer.entries[i];
            vec_push(&all, (struct keyed){identity_of(&arena, &scratch, entry->key), entry, side});
        }
    }
    vec_sort(&all, by_identity);
    vec_each (keyed, &all) {
        if (!pairs.count || !same(keyed[-1].identity, keyed->identity))
            vec_push(&pairs, (struct entry_pair){maps, .order = pairs.count});
        vec_last(&pairs)->entries[keyed->side] = keyed->entry;
    }
    vec_free(&all);
    return pairs;
}

static bool has_stack(const struct value *key)
{
    return key && (key->kind == VALUE_STACK || has_stack(key->next));
}

static const struct value *key_of(const struct entry_pair *pair)
{
    return pair->entries[pair->entries[BEFORE] ? BEFORE : AFTER]->key;
}

static void add_pair(struct comparison *comparison, const char *map, const struct entry_pair *pair)
{
    CLEANUP(text_free) struct text key = {0};
    script_write_key(&key, key_of(pair), ", ", (struct spelling){.escapes = true});
    if (key.length > LONGEST_KEY) {
        key.length = utf8_trim((const uint8_t *)key.bytes, LONGEST_KEY);
        text_add(&key, "...");
    }
    entry_pair_add(comparison, pair,
                   key_of(pair) ? arena_format(&comparison->arena, "%s[%s]", map, text_string(&key)) : map);
}

static bool values_differ(const struct entry_pair *pair)
{
    CLEANUP(arena_free) struct arena arena = {0};
    CLEANUP(text_free) struct text scratch = {0};
    return !pair->entries[BEFORE] || !pair->entries[AFTER] ||
           !same(identity_of(&arena, &scratch, pair->entries[BEFORE]->value),
                 identity_of(&arena, &scratch, pair->entries[AFTER]->value));
}

static void add_map(struct comparison *comparison, const struct digest_map maps[SIDES],
                    const struct script_map *map)
{
    struct entry_pairs pairs = pair_entries(maps);
    size_t numeric = 0, other = 0;
    vec_each (pair, &pairs) {
        if (has_stack(key_of(pair)) && (map->kind == MAP_COUNT || map->kind == MAP_SUM))
            continue; /* its flame graph shows it */
        pair->moved = entry_pair_movement(comparison, pair);
        if (isnan(pair->moved))
            other += values_differ(pair);
        else
            pairs.items[numeric++] = *pair;
    }
    pairs.count = numeric;
    vec_sort(&pairs, most_moved_first);
    comparison->starts_group = true;
    for (size_t i = 0; i < MIN(pairs.count, comparison->top); i++)
        add_pair(comparison, map->name, &pairs.items[i]);
    if (pairs.count > comparison->top)
        comparison_note(comparison, "Of the %zu keys of %s, the %zu that changed least are left out.",
                        pairs.count, map->name, pairs.count - comparison->top);
    if (other)
        comparison_note(comparison, "%s differs in %zu value%s, not shown because only numbers are compared.",
                        map->name, other, other == 1 ? "" : "s");
    vec_free(&pairs);
}

static void note_gaps(struct comparison *comparison, const struct digest_map maps[SIDES])
{
    for (int side = 0; side < SIDES; side++) {
        const struct answer *answer = &maps[side].answer;
        const char *name = comparison->runs[side].name;
        if (answer->map && answer->watched < 1)
            comparison_note(comparison, "In %s, %s is partial: it was watched %d%% of the time.", name,
                            answer->map->name, (int)(100 * answer->watched));
        if (answer->map && answer->lacks_keys)
            comparison_note(comparison, "In %s, %s has too many keys to add up, so some are missing.", name,
                            answer->map->name);
    }
}

struct digest_maps {
    VEC_FIELDS(struct digest_map);
};

static struct digest_map find_map(const struct digest_maps *maps, const struct script_map *wanted)
{
    vec_each (map, maps)
        if (same(map->answer.map->name, wanted->name) && map->answer.map->kind == wanted->kind)
            return *map;
    return (struct digest_map){.answer.watched = 1};
}

void compare_maps(struct comparison *comparison)
{
    CLEANUP(arena_free) struct arena arena = {0};
    struct digest_maps all[SIDES] = {0};
    size_t left_out = 0;
    for (int side = 0; side < SIDES; side++)
        for (size_t i = 0; i < digest_map_count(comparison->runs[side].digest); i++)
            vec_push(&all[side], digest_map(comparison->runs[side].digest, i, &arena));
    for (int side = 0; side < SIDES; side++) {
        vec_each (each, &all[side]) {
            const struct script_map *map = each->answer.map;
            const struct digest_map maps[] = {find_map(&all[BEFORE], map), find_map(&all[AFTER], map)};
            if (side == AFTER && maps[BEFORE].answer.map)
                continue;
            if (comparison->results.count >= MOST_RESULTS) {
                left_out++;
                continue;
            }
            note_gaps(comparison, maps);
            add_map(comparison, maps, map);
        }
    }
    if (left_out)
        comparison_note(comparison, "There are too many results, so %zu of the maps are left out.", left_out);
    vec_free(&all[BEFORE]);
    vec_free(&all[AFTER]);
}
