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
    text_char(out, ',');
}

static void write_buckets(struct text *out, const struct answer_entry *entry)
{
    text_char(out, '[');
    for (size_t i = 0; i < entry->bucket_count; i++) {
        text_add(out, i ? ",[" : "[");
        write_edge(out, entry->buckets[i].low, INT64_MIN);
        write_edge(out, entry->buckets[i].high, INT64_MAX);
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

void json_write_answer(struct text *out, const struct answer *answer)
{
    static const char *const kinds[] = {
        [MAP_VALUE] = "value", [MAP_COUNT] = "count",     [MAP_SUM] = "sum",     [MAP_MIN] = "min",
        [MAP_MAX] = "max",     [MAP_AVG] = "avg",         [MAP_STATS] = "stats", [MAP_HIST] = "hist",
        [MAP_LHIST] = "lhist", [MAP_LATENCY] = "latency",
    };
    json_string(out, "name", answer->map->name);
    json_string(out, "kind", kinds[answer->map->kind]);
    if (answer->map->by)
        json_string(out, "by", answer->map->by);
    text_add(out, ",\"entries\":[");
    CLEANUP(ranking_free) struct ranking ranking = ranking_of(answer, 0);
    for (size_t i = 0; i < ranking.count; i++) {
        text_add(out, i ? ",{\"key\":" : "{\"key\":");
        values_write_json(out, ranking.entries[i]->key, false);
        json_key(out, "value");
        write_entry_value(out, answer->map, ranking.entries[i]);
        text_char(out, '}');
    }
    text_add(out, "],\"watched\":");
    share_write_json(out, answer->watched);
    if (answer->watched < 1)
        text_add(out, ",\"partial\":true");
}
