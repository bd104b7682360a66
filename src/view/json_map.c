#include "view/json_map.h"

#include "base/memory.h"
#include "view/json.h"
#include "view/latency.h"
#include "view/ranking.h"
#include "view/values.h"

static void write_edge(struct text *out, int64_t edge, int64_t open_end)
{
    if (edge == open_end)
        text_add(out, "null");
    else
        text_signed(out, edge);
}

void json_write_edges(struct text *out, int64_t low, int64_t high)
{
    write_edge(out, low, INT64_MIN);
    text_char(out, ',');
    write_edge(out, high, INT64_MAX);
}

static void write_buckets(struct text *out, const struct answer_entry *entry)
{
    text_char(out, '[');
    for (size_t i = 0; i < entry->bucket_count; i++) {
        text_add(out, i ? ",[" : "[");
        json_write_edges(out, entry->buckets[i].low, entry->buckets[i].high);
        text_char(out, ',');
        text_unsigned(out, entry->buckets[i].count);
        text_char(out, ']');
    }
    text_char(out, ']');
}

static void write_latency(struct text *out, const struct answer_entry *entry)
{
    text_format(out, "{\"calls\":%lu", entry->count);
    json_number(out, "errors", entry->errors);
    json_number(out, "sum", entry->total);
    json_number(out, "max", entry->longest);
    json_number(out, "p50", latency_percentile(entry, 50));
    json_number(out, "p90", latency_percentile(entry, 90));
    json_number(out, "p99", latency_percentile(entry, 99));
    json_key(out, "buckets");
    write_buckets(out, entry);
    text_char(out, '}');
}

static void write_entry_value(struct text *out, const struct script_map *map,
                              const struct answer_entry *entry)
{
    if (map->kind == MAP_HIST || map->kind == MAP_LHIST) {
        write_buckets(out, entry);
    } else if (map->kind == MAP_LATENCY) {
        write_latency(out, entry);
    } else if (map->kind == MAP_AVG || map->kind == MAP_STATS) {
        struct value total = entry_total(map, entry);
        text_add(out, "{\"sum\":");
        value_write_json(out, &total);
        json_number(out, "count", entry->count);
        text_char(out, '}');
    } else {
        struct value value = entry_value(map, entry, 0);
        value_write_json(out, &value);
    }
}

static void write_sums(struct text *out, const struct answer *answer, const struct ranking *ranking)
{
    text_add(out, ",\"sums\":[");
    for (size_t i = 0; i < ranking->count; i++) {
        const struct value total = entry_total(answer->map, ranking->entries[i]);
        text_add(out, i ? "," : "");
        value_write_json(out, &total);
    }
    text_char(out, ']');
}

static void write_stack_parts(struct text *out, const struct value *key)
{
    const struct value *part = key;
    while (part && part->kind != VALUE_STACK)
        part = part->next;
    if (!part)
        return;
    text_add(out, ",\"stacks\":[");
    for (part = key; part; part = part->next) {
        text_add(out, part->kind != VALUE_STACK ? "null" : part->in_kernel ? "\"kernel\"" : "\"user\"");
        text_char(out, part->next ? ',' : ']');
    }
}

void json_write_ranked(struct text *out, const struct answer *answer, const struct ranking *ranking)
{
    const struct script_map *map = answer->map;
    json_string(out, "name", map->name);
    json_string(out, "kind", map_kind_name(map->kind));
    if (map->by)
        json_string(out, "by", map->by);
    text_add(out, ",\"entries\":[");
    for (size_t i = 0; i < ranking->count; i++) {
        text_add(out, i ? ",{\"key\":" : "{\"key\":");
        values_write_json(out, ranking->entries[i]->key, false);
        json_key(out, "value");
        write_entry_value(out, map, ranking->entries[i]);
        text_char(out, '}');
    }
    text_char(out, ']');
    if ((map->kind == MAP_HIST || map->kind == MAP_LHIST) && !answer->lacks_sums)
        write_sums(out, answer, ranking);
    write_stack_parts(out, ranking->count ? ranking->entries[0]->key : NULL);
    text_add(out, map->kind == MAP_VALUE && !map->is_assigned ? ",\"adds\":true" : "");
    if (answer->top)
        json_number(out, "top", answer->top);
    if (answer->divisor)
        json_number(out, "divisor", answer->divisor);
    if (answer->epoch)
        json_number(out, "epoch", answer->epoch);
    json_key(out, "watched");
    share_write_json(out, answer->watched);
    if (answer->watched < 1 || answer->lacks_keys)
        text_add(out, ",\"partial\":true");
}

void json_write_answer(struct text *out, const struct answer *answer)
{
    CLEANUP(ranking_free) struct ranking ranking = ranking_of(answer, 0);
    json_write_ranked(out, answer, &ranking);
}
