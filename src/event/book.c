#include "event/book.h"

#include "base/match.h"

enum {
    USUAL_LIMIT = 64 * 1024 * 1024,
    ENTRY_COST = 320, /* with its place in the table, and its first buckets */
    /* A key's copy and its identity, for each byte of the latter. */
    KEY_COST = 3,
};

struct booked {
    struct answer_entry entry;
    const char *identity;
    VEC(struct bucket) buckets;
};

static struct booked *booked_under(struct book *book, const struct value *key)
{
    book->identity.length = 0;
    values_identify(&book->identity, key);
    const char *identity = text_string(&book->identity);
    uint64_t hash = hash_string(identity);
    for (struct booked *found; (found = table_get(&book->by_key, hash)); hash++)
        if (same(found->identity, identity))
            return found;
    if (book->bytes > (book->limit ? book->limit : USUAL_LIMIT))
        return NULL;
    book->bytes += ENTRY_COST + KEY_COST * book->identity.length;
    struct booked *added = *vec_push(&book->all, arena_new(&book->arena, struct booked));
    added->entry.key = values_copy(&book->arena, key);
    added->identity = arena_string(&book->arena, identity, book->identity.length);
    table_put(&book->by_key, hash, added);
    return added;
}

static void add_bucket(struct book *book, struct booked *booked, const struct bucket *bucket)
{
    size_t at = 0;
    for (size_t end = booked->buckets.count; at < end;) {
        const size_t middle = at + (end - at) / 2;
        const int order = bucket_compare(&booked->buckets.items[middle], bucket);
        if (!order) {
            booked->buckets.items[middle].count += bucket->count;
            return;
        }
        if (order < 0)
            at = middle + 1;
        else
            end = middle;
    }
    book->bytes += sizeof *bucket;
    vec_push(&booked->buckets, *bucket);
    struct bucket *buckets = booked->buckets.items;
    memmove(buckets + at + 1, buckets + at, (booked->buckets.count - 1 - at) * sizeof *bucket);
    buckets[at] = *bucket;
    booked->entry.buckets = buckets;
    booked->entry.bucket_count = booked->buckets.count;
}

static void add_value(struct book *book, const struct script_map *map, struct answer_entry *sum,
                      const struct value *value)
{
    struct value *known = (struct value *)sum->value;
    if (map->is_assigned || !known || !value_is_integer(known) || !value_is_integer(value)) {
        sum->value = value_copy(&book->arena, value);
        return;
    }
    known->number += value->number;
    known->kind = value->kind == VALUE_SIGNED ? VALUE_SIGNED : known->kind;
}

static bool is_below(const struct script_map *map, uint64_t a, uint64_t b)
{
    return map->is_signed ? (int64_t)a < (int64_t)b : a < b;
}

void book_add(struct book *book, const struct script_map *map, const struct answer_entry *entry)
{
    struct booked *booked = booked_under(book, entry->key);
    book->refused += !booked;
    if (!booked)
        return;
    struct answer_entry *sum = &booked->entry;
    if (map->kind == MAP_VALUE)
        add_value(book, map, sum, entry->value);
    else if (map->kind != MAP_MIN && map->kind != MAP_MAX)
        sum->total += entry->total;
    else if (entry->count &&
             (!sum->count || is_below(map, entry->total, sum->total) == (map->kind == MAP_MIN)))
        sum->total = entry->total;
    sum->count += entry->count;
    sum->errors += entry->errors;
    sum->longest = MAX(sum->longest, entry->longest);
    for (size_t i = 0; i < entry->bucket_count; i++)
        add_bucket(book, booked, &entry->buckets[i]);
}

const struct answer_entry *book_entry(const struct book *book, size_t index)
{
    return &book->all.items[index]->entry;
}

void book_answer(const struct book *book, struct arena *arena, struct answer *answer)
{
    struct answer_entry *entries = arena_array(arena, struct answer_entry, book->all.count);
    for (size_t i = 0; i < book->all.count; i++) {
        entries[i] = *book_entry(book, i);
        entries[i].key = values_copy(arena, entries[i].key);
        entries[i].value = values_copy(arena, entries[i].value);
        if (entries[i].bucket_count)
            entries[i].buckets =
                arena_copy(arena, entries[i].buckets, entries[i].bucket_count * sizeof(struct bucket));
    }
    answer->entries = entries;
    answer->count = book->all.count;
}

void book_free(struct book *book)
{
    vec_each (booked, &book->all)
        vec_free(&(*booked)->buckets);
    vec_free(&book->all);
    table_free(&book->by_key);
    text_free(&book->identity);
    arena_free(&book->arena);
    *book = (struct book){0};
}
