#include "event/saved_map.h"

#include "base/match.h"
#include "event/json_reader.h"

static size_t count_of(const struct value *first)
{
    size_t count = 0;
    for (; first; first = first->next)
        count++;
    return count;
}

static bool read_integer(const struct value *value, struct script_map *map, uint64_t *number)
{
    if (!value || !value_is_integer(value))
        return false;
    map->is_signed |= value->kind == VALUE_SIGNED;
    *number = value->number;
    return true;
}

static bool read_edge(const struct value *value, int64_t open_end, int64_t *edge)
{
    *edge = value->kind == VALUE_NULL
                ? open_end
                : (int64_t)(value->kind == VALUE_UNSIGNED ? MIN(value->number, INT64_MAX) : value->number);
    return value->kind == VALUE_NULL || value_is_integer(value);
}

static bool read_buckets(struct arena *arena, const struct value *list, struct answer_entry *entry)
{
    if (!list || list->kind != VALUE_LIST)
        return false;
    struct bucket *buckets = arena_array(arena, struct bucket, count_of(list->first)), *next = buckets;
    entry->count = 0;
    for (const struct value *triple = list->first; triple; triple = triple->next) {
        if (triple->kind != VALUE_LIST || count_of(triple->first) != 3)
            return false;
        const struct value *count = triple->first->next->next;
        if (!read_edge(triple->first, INT64_MIN, &next->low) ||
            !read_edge(triple->first->next, INT64_MAX, &next->high) || next->low > next->high ||
            count->kind != VALUE_UNSIGNED)
            return false;
        entry->count += next->count = count->number;
        next += next->count > 0;
    }
    entry->buckets = buckets;
    entry->bucket_count = (size_t)(next - buckets);
    qsort(buckets, entry->bucket_count, sizeof *buckets, bucket_compare);
    return true;
}

static bool read_figures(struct arena *arena, const struct value *value, struct script_map *map,
                         struct answer_entry *entry)
{
    switch (map->kind) {
    case MAP_VALUE:
        entry->value = value;
        return true;
    case MAP_COUNT:
        return read_integer(value, map, &entry->count);
    case MAP_AVG:
    case MAP_STATS:
        entry->count = member_number(value, "count");
        return read_integer(member(value, "sum"), map, &entry->total);
    case MAP_HIST:
    case MAP_LHIST:
        return read_buckets(arena, value, entry);
    case MAP_LATENCY:
        if (!read_buckets(arena, member(value, "buckets"), entry))
            return false;
        entry->count = member_number(value, "calls");
        entry->errors = member_number(value, "errors");
        entry->total = member_number(value, "sum");
        entry->longest = member_number(value, "max");
        return true;
    default:
        return read_integer(value, map, &entry->total);
    }
}

/* `stacks` says for each part of a key whether it is a stack: "user", "kernel" or null. */
static const struct value *read_key(struct arena *arena, const struct value *key, const struct value *stacks)
{
    if (!stacks)
        return key;
    struct value *copy = values_copy(arena, key);
    for (struct value *part = copy; part && stacks; part = part->next, stacks = stacks->next) {
        if (stacks->kind != VALUE_STRING || part->kind != VALUE_LIST)
            continue;
        part->kind = VALUE_STACK;
        part->in_kernel = same((const char *)stacks->bytes, "kernel");
        for (struct value *frame = part->first; frame; frame = frame->next)
            if (frame->kind == VALUE_STRING)
                *frame = (struct value){
                    .kind = VALUE_NAME, .label = (const char *)frame->bytes, .next = frame->next};
    }
    return copy;
}

struct answer *saved_map_read(struct arena *arena, const struct value *record)
{
    struct script_map *map = arena_new(arena, struct script_map);
    map->name = member_text(record, "name");
    map->by = *member_text(record, "by") ? member_text(record, "by") : NULL;
    map->is_assigned = !member_is_true(record, "adds");
    while (!same(map_kind_name(map->kind), member_text(record, "kind")))
        if (map->kind++ == MAP_LATENCY)
            return NULL;
    const struct value *first = member_parts(record, "entries"), *sum = member_parts(record, "sums"),
                       *stacks = member_parts(record, "stacks");
    struct answer_entry *entries = arena_array(arena, struct answer_entry, count_of(first));
    struct answer *answer = arena_new(arena, struct answer);
    *answer = (struct answer){map,
                              entries,
                              .watched = MIN(MAX(member_real(record, "watched", 1), 0), 1),
                              .epoch = member_number(record, "epoch"),
                              .top = member_number(record, "top"),
                              .divisor = member_number(record, "divisor")};
    for (const struct value *saved = first; saved; saved = saved->next, sum = sum ? sum->next : NULL) {
        struct answer_entry *entry = &entries[answer->count++];
        const struct value *value = member(saved, "value");
        *entry = (struct answer_entry){read_key(arena, member_parts(saved, "key"), stacks), .count = 1};
        if (!value || !read_figures(arena, value, map, entry))
            return NULL;
        if (map->kind == MAP_HIST || map->kind == MAP_LHIST)
            answer->lacks_sums |= !read_integer(sum, map, &entry->total);
    }
    answer_guess_buckets(answer, map);
    return answer;
}
