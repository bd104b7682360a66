#include "view/latency.h"

#include "base/escape.h"
#include "base/memory.h"
#include "view/drawing.h"
#include "view/ranking.h"
#include "view/values.h"

enum {
    OCTAVES = 64, /* the first holds 0, and number n the values of n bits */
    DURATION_WIDTH = 8,
    BAR_WIDTH = 40
};

uint64_t latency_percentile(const struct answer_entry *entry, unsigned percent)
{
    /* A live map's count can be ahead of its buckets. */
    uint64_t calls = 0, seen = 0;
    for (size_t i = 0; i < entry->bucket_count; i++)
        calls += entry->buckets[i].count;
    uint64_t rank = calls / 100 * percent + (calls % 100 * percent + 99) / 100;
    for (size_t i = 0; i < entry->bucket_count && rank < calls; i++) {
        const struct bucket *bucket = &entry->buckets[i];
        seen += bucket->count;
        if (seen < rank)
            continue;
        uint64_t middle = bucket->low < 0 ? 0 : (uint64_t)(bucket->low + (bucket->high - bucket->low) / 2);
        return MIN(middle, entry->longest);
    }
    return entry->longest;
}

/* A column, to three digits: the two that duration_write gives "1.2ms" would spoil a percentile. */
static void write_duration(struct text *out, uint64_t nanoseconds)
{
    static const char *const units[] = {"ns", "µs", "ms", "s"};
    double amount = (double)nanoseconds;
    size_t unit = 0;
    for (; amount >= 999.5 && unit + 1 < COUNT_OF(units); unit++)
        amount /= 1000;
    int decimals = !unit || amount >= 99.95 ? 0 : amount >= 9.995 ? 1 : 2;
    int unit_width = unit + 1 < COUNT_OF(units) ? 2 : 1;
    text_format(out, " %*.*f%s", DURATION_WIDTH - 1 - unit_width, decimals, amount, units[unit]);
}

static void write_title(struct text *out, const struct script_map *map, const struct value *key, bool is_go)
{
    for (const struct value *part = key; part; part = part->next) {
        if (part != key) {
            text_char(out, ' ');
            escape_plain(out, map->by ? map->by : "");
            text_char(out, '=');
        }
        struct value shown = *part;
        CLEANUP(text_free) struct text name = {0};
        if (part == key && part->kind == VALUE_STRING) {
            text_append(&name, part->bytes, part->size);
            shown = (struct value){.kind = VALUE_NAME, .label = text_string(&name)};
        }
        value_write_text(out, &shown, is_go ? "nil" : "NULL");
    }
    text_char(out, '\n');
}

static void write_numbers(struct text *out, const struct answer_entry *entry)
{
    text_format(out, "%10lu %8lu", entry->count, entry->errors);
    write_duration(out, latency_percentile(entry, 50));
    write_duration(out, latency_percentile(entry, 90));
    write_duration(out, latency_percentile(entry, 99));
    write_duration(out, entry->longest);
    text_add(out, "  ");
}

static void write_histogram(struct text *out, const struct answer_entry *entry)
{
    uint64_t counts[OCTAVES] = {0}, tallest = 0;
    unsigned first = OCTAVES, last = 0;
    for (size_t i = 0; i < entry->bucket_count; i++) {
        int64_t low = entry->buckets[i].low;
        last = low > 0 ? 64 - (unsigned)__builtin_clzll((uint64_t)low) : 0;
        first = MIN(first, last);
        counts[last] += entry->buckets[i].count;
        tallest = MAX(tallest, counts[last]);
    }
    for (unsigned octave = first; octave <= last; octave++) {
        write_duration(out, (UINT64_C(1) << octave) / 2);
        text_add(out, " ..");
        write_duration(out, UINT64_C(1) << octave);
        text_format(out, " %10lu ", counts[octave]);
        draw_bar(out, counts[octave], tallest, BAR_WIDTH);
    }
}

void latency_write(struct text *out, const struct answer *answer, bool is_go)
{
    CLEANUP(ranking_free) struct ranking ranking = ranking_of(answer, 0);
    if (answer->watched < 1)
        draw_partial_mark(out, answer->watched);
    if (!ranking.count)
        return text_add(out, "no calls\n");
    text_add(out, "     calls   errors     p50     p90     p99     max  function\n");
    for (size_t i = 0; i < ranking.count; i++) {
        write_numbers(out, ranking.entries[i]);
        write_title(out, answer->map, ranking.entries[i]->key, is_go);
    }
    for (size_t i = 0; i < ranking.count; i++) {
        text_char(out, '\n');
        write_title(out, answer->map, ranking.entries[i]->key, is_go);
        write_histogram(out, ranking.entries[i]);
    }
}
