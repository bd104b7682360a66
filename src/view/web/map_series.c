#include "view/web/map_series.h"

#include "base/match.h"

#include <stdio.h>

#define OTHER "[other]"
/* 256 ns to about four and a half minutes. */
#define SHORTEST_LATENCY (INT64_C(1) << 8)
#define LONGEST_LATENCY (INT64_C(1) << 38)

enum {
    FINEST_BITS = 2,
    /* Of all the series of a map together. */
    MOST_BUCKETS = 256 * 1024,
};

/* Every bucket that could ever fill is there from the start: rate() misses what a new series begins with,
 * which would skew a quantile. */
static void choose_edges(struct map_series *self, const struct script_map *map)
{
    struct script_map coarse = *map;
    coarse.bits = MIN(map->bits, FINEST_BITS);
    const bool is_latency = map->kind == MAP_LATENCY;
    for (uint32_t index = is_latency ? answer_bucket_index(&coarse, SHORTEST_LATENCY - 1) : 0;
         self->edges.count < MOST_BUCKETS; index++) {
        const int64_t edge = answer_bucket(&coarse, index).high;
        if (edge >= (is_latency ? LONGEST_LATENCY : INT64_MAX))
            return;
        vec_push(&self->edges, edge);
    }
}

void map_series_begin(struct map_series *self, const struct script_map *map, size_t limit)
{
    if (map->kind >= MAP_HIST)
        choose_edges(self, map);
    self->limit = MIN(limit, MAX(MOST_BUCKETS / (self->edges.count + 1), 1));
}

static const char *label_name(const struct digest_map *map, size_t index, bool is_only,
                              char buffer[static 32])
{
    const struct script_map *about = map->answer.map;
    if (map->is_of_events && !index)
        return same(about->name, "syscalls") ? "syscall" : same(about->name, "hits") ? "probe" : "function";
    if (about->kind == MAP_LATENCY && index < 2)
        return index ? "by" : "function";
    snprintf(buffer, 32, "key%zu", index);
    return is_only ? "key" : buffer;
}

static void write_labels(struct text *labels, const struct digest_map *map, const struct value *key,
                         bool is_other)
{
    size_t index = 0;
    for (const struct value *part = key; part; part = part->next) {
        char buffer[32];
        const char *name = label_name(map, index++, !key->next, buffer);
        if (is_other)
            exposition_label(labels, name, OTHER, strlen(OTHER));
        else
            exposition_label_of(labels, name, part);
    }
}

static struct series *add_series(struct map_series *self, const struct digest_map *map,
                                 const struct value *key, bool is_other)
{
    struct series *series = allocate_zeroed(1, sizeof *series); /* too strictly aligned for the arena */
    CLEANUP(text_free) struct text labels = {0};
    write_labels(&labels, map, key, true);
    if (is_other) {
        series->labels = arena_string(&self->arena, text_string(&labels), labels.length);
    } else {
        claim(&self->labels, text_string(&labels)); /* so that no real key is taken for the others */
        labels.length = 0;
        write_labels(&labels, map, key, false);
        series->labels = exposition_distinct(&self->labels, &self->arena, &labels);
    }
    series->buckets = arena_array(&self->arena, struct rising, self->edges.count + 1);
    vec_push(&self->all, series);
    return series;
}

/* NULL for a key over the limit. */
static struct series *own_series(struct map_series *self, const struct digest_map *map,
                                 const struct value *key, struct text *identity)
{
    identity->length = 0;
    values_identify(identity, key);
    const uint64_t hash = hash_string(text_string(identity));
    struct series *series = table_get(&self->by_key, hash);
    if (!series && self->by_key.count < self->limit) {
        series = add_series(self, map, key, false);
        table_put(&self->by_key, hash, series);
    }
    return series;
}

/* False if the entry has no number. */
static bool read_level(const struct script_map *map, const struct answer_entry *entry, metric_number *level)
{
    const struct value *value = entry->value;
    if (map->kind == MAP_LATENCY)
        *level = entry->longest;
    else if (map->kind != MAP_VALUE || !value)
        *level = map->is_signed ? (metric_number)(int64_t)entry->total : (metric_number)entry->total;
    else if (value->kind == VALUE_SIGNED)
        *level = (int64_t)value->number;
    else if (value->kind == VALUE_UNSIGNED || value->kind == VALUE_BOOL)
        *level = value->number;
    else if (value->kind == VALUE_FLOAT)
        *level = value->real;
    else
        return false;
    return true;
}

static void add_entry(const struct map_series *self, struct series *series, enum map_kind kind,
                      const struct answer_entry *entry, metric_number level)
{
    if (!series->is_present)
        series->level = level;
    else if (kind == MAP_MIN)
        series->level = MIN(series->level, level);
    else if (kind == MAP_MAX || kind == MAP_LATENCY)
        series->level = MAX(series->level, level);
    else
        series->level += level;
    series->is_present = true;
    series->count.now += entry->count;
    series->errors.now += entry->errors;
    series->total.now += entry->total;
    for (size_t i = 0, edge = 0; i < entry->bucket_count; i++) {
        while (edge < self->edges.count && self->edges.items[edge] < entry->buckets[i].high)
            edge++;
        series->buckets[edge].now += entry->buckets[i].count;
    }
}

static void settle(struct rising *rising)
{
    rising->shown += rising->now - MIN(rising->now, rising->before);
    rising->before = rising->now;
    rising->now = 0;
}

void map_series_update(struct map_series *self, const struct digest_map *map)
{
    CLEANUP(text_free) struct text identity = {0};
    vec_each (series, &self->all)
        (*series)->is_present = false;
    self->keys_over_limit = 0;
    size_t found = 0;
    for (size_t i = 0; i < map->answer.count; i++) {
        const struct answer_entry *entry = &map->answer.entries[i];
        metric_number level;
        if (!read_level(map->answer.map, entry, &level))
            continue;
        /* The oldest keys come first, so most of a large map's need not be looked up. */
        struct series *series = found < self->limit ? own_series(self, map, entry->key, &identity) : NULL;
        found += series != NULL;
        self->keys_over_limit += !series;
        if (!series && !self->other)
            self->other = add_series(self, map, entry->key, true);
        add_entry(self, series ? series : self->other, map->answer.map->kind, entry, level);
    }
    vec_each (series, &self->all) {
        settle(&(*series)->count);
        settle(&(*series)->errors);
        settle(&(*series)->total);
        for (size_t i = 0; i <= self->edges.count; i++)
            settle(&(*series)->buckets[i]);
    }
}

void map_series_free(struct map_series *self)
{
    vec_free(&self->edges);
    vec_each (series, &self->all)
        free(*series);
    vec_free(&self->all);
    table_free(&self->by_key);
    table_free(&self->labels.hashes);
    arena_free(&self->arena);
}
