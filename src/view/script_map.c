#include "view/script_map.h"

#include "base/escape.h"
#include "base/memory.h"
#include "view/drawing.h"
#include "view/ranking.h"

enum {
    LABEL_WIDTH = 16,
    BAR_WIDTH = 52,
    KILO = 1024,
    MEGA = KILO * KILO
};

/* The unit is the largest that the width of the buckets there is a multiple of. */
static void write_logarithmic_edge(struct text *out, uint64_t edge, uint32_t bits)
{
    unsigned unit = ((unsigned)(63 - __builtin_clzll(edge)) - bits) / 10;
    text_unsigned(out, edge >> 10 * unit);
    if (unit)
        text_char(out, "KMGTPE"[unit - 1]);
}

static void write_linear_edge(struct text *out, int64_t edge)
{
    int64_t unit = !edge || edge % KILO ? 1 : edge % MEGA ? KILO : MEGA;
    text_signed(out, edge / unit);
    text_add(out, unit == MEGA ? "M" : unit == KILO ? "K" : "");
}

static void write_label(struct text *out, const struct script_map *map, const struct bucket *bucket)
{
    bool linear = map->kind == MAP_LHIST || map->is_irregular;
    if (bucket->low == INT64_MIN) {
        text_add(out, "(..., ");
        write_linear_edge(out, bucket->high + (bucket->high < INT64_MAX));
    } else if (linear && bucket->high == INT64_MAX) {
        text_char(out, '[');
        write_linear_edge(out, bucket->low);
        text_add(out, ", ...");
    } else if (linear) {
        text_char(out, '[');
        write_linear_edge(out, bucket->low);
        text_add(out, ", ");
        write_linear_edge(out, bucket->high + 1);
    } else if (bucket->low == bucket->high) {
        return text_format(out, "[%ld]", bucket->low);
    } else {
        text_char(out, '[');
        write_logarithmic_edge(out, (uint64_t)bucket->low, map->bits);
        text_add(out, ", ");
        write_logarithmic_edge(out, (uint64_t)bucket->high + 1, map->bits);
    }
    text_char(out, ')');
}

static void write_histogram(struct text *out, const struct answer *answer, const struct answer_entry *entry)
{
    uint64_t tallest = 0, divisor = answer->map->kind == MAP_HIST ? MAX(answer->divisor, 1) : 1;
    for (size_t i = 0; i < entry->bucket_count; i++)
        tallest = MAX(tallest, entry->buckets[i].count);
    text_char(out, '\n');
    struct bucket bucket;
    for (struct bucket_walk walk = bucket_walk_start(answer->map, entry); bucket_walk_next(&walk, &bucket);) {
        size_t start = out->length;
        write_label(out, answer->map, &bucket);
        while (out->length < start + LABEL_WIDTH)
            text_char(out, ' ');
        text_format(out, "%8lu ", bucket.count / divisor);
        draw_bar(out, bucket.count, tallest, BAR_WIDTH);
    }
}

static void write_entry(struct text *out, const struct answer *answer, const struct answer_entry *entry,
                        struct spelling spelling)
{
    const struct script_map *map = answer->map;
    escape_plain(out, map->name);
    if (entry->key) {
        text_char(out, '[');
        script_write_key(out, entry->key, ", ", spelling);
        text_char(out, ']');
    }
    text_add(out, ": ");
    if (map->kind == MAP_HIST || map->kind == MAP_LHIST) {
        write_histogram(out, answer, entry);
    } else if (map->kind == MAP_STATS) {
        struct value mean = entry_value(map, entry, 0), total = entry_total(map, entry);
        text_format(out, "count %lu, average ", entry->count);
        script_write_value(out, &mean, spelling);
        text_add(out, ", total ");
        script_write_value(out, &total, spelling);
    } else {
        struct value value = entry_value(map, entry, answer->divisor);
        script_write_value(out, &value, spelling);
    }
    text_char(out, '\n');
}

void script_map_write(struct text *out, const struct answer *answer, struct spelling spelling)
{
    CLEANUP(ranking_free) struct ranking ranking = ranking_for_print(answer);
    for (size_t i = 0; i < ranking.count; i++)
        write_entry(out, answer, ranking.entries[i], spelling);
    if (answer->watched < 1) {
        escape_plain(out, answer->map->name);
        text_add(out, " is ");
        draw_partial_mark(out, answer->watched);
    }
    if (!ranking.count)
        text_char(out, '\n');
    if (answer->map->kind == MAP_AVG || answer->map->kind == MAP_STATS)
        text_char(out, '\n');
}
