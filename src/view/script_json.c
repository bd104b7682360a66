#include "view/script_json.h"

#include "base/escape.h"
#include "base/memory.h"
#include "view/printing.h"
#include "view/ranking.h"
#include "view/script_values.h"
#include "view/values.h"

/* As escape_json, but `<` stays as it is: these records are for programs that read bpftrace's, not for pages.
 */
static void write_string(struct text *out, struct text *string)
{
    CLEANUP(text_free) struct text escaped = {0};
    escape_json(&escaped, text_string(string), string->length);
    for (const char *at = text_string(&escaped); *at;) {
        bool is_angle = *at == '\\' && strncmp(at, "\\u003c", 6) == 0;
        size_t length = is_angle ? 6 : *at == '\\' ? 2 : 1;
        text_append(out, is_angle ? "<" : at, is_angle ? 1 : length);
        at += length;
    }
}

static void write_value(struct text *out, const struct value *value)
{
    if (value->kind == VALUE_TUPLE) {
        text_char(out, '[');
        for (const struct value *part = value->first; part; part = part->next) {
            write_value(out, part);
            text_add(out, part->next ? "," : "");
        }
        text_char(out, ']');
    } else if (value_has_bytes(value) || value->kind == VALUE_NAME || value->kind == VALUE_STACK ||
               value->kind == VALUE_ADDRESS) {
        CLEANUP(text_free) struct text string = {0};
        script_write_value(&string, value, (struct spelling){0});
        write_string(out, &string);
    } else {
        value_write_json(out, value);
    }
}

static void write_histogram(struct text *out, const struct answer *answer, const struct answer_entry *entry)
{
    bool linear = answer->map->kind == MAP_LHIST;
    uint64_t divisor = linear ? 1 : MAX(answer->divisor, 1);
    const char *separator = "";
    text_char(out, '[');
    struct bucket bucket;
    for (struct bucket_walk walk = bucket_walk_start(answer->map, entry); bucket_walk_next(&walk, &bucket);) {
        bool is_overflow = linear && bucket.high == INT64_MAX;
        text_format(out, "%s{", separator);
        if (bucket.low != INT64_MIN)
            text_format(out, "\"min\": %ld, ", is_overflow ? answer->map->high : bucket.low);
        if (!is_overflow)
            text_format(out, "\"max\": %ld, ", bucket.high);
        text_format(out, "\"count\": %lu}", bucket.count / divisor);
        separator = ", ";
    }
    text_char(out, ']');
}

static void write_entry(struct text *out, const struct answer *answer, const struct answer_entry *entry)
{
    const struct script_map *map = answer->map;
    if (entry->key) {
        CLEANUP(text_free) struct text key = {0};
        script_write_key(&key, entry->key, ",", (struct spelling){0});
        write_string(out, &key);
        text_add(out, ": ");
    }
    if (map->kind == MAP_HIST || map->kind == MAP_LHIST) {
        write_histogram(out, answer, entry);
    } else if (map->kind == MAP_STATS) {
        struct value mean = entry_value(map, entry, 0), total = entry_total(map, entry);
        text_format(out, "{\"count\": %lu, \"average\": ", entry->count);
        write_value(out, &mean);
        text_add(out, ", \"total\": ");
        write_value(out, &total);
        text_char(out, '}');
    } else {
        struct value value = entry_value(map, entry, answer->divisor);
        write_value(out, &value);
    }
}

static void begin_record(struct text *out, const char *type)
{
    text_format(out, "{\"type\": \"%s\", \"data\": ", type);
}

static void write_map(struct text *out, const struct answer *answer)
{
    if (!answer->count && answer->watched >= 1)
        return;
    enum map_kind kind = answer->map->kind;
    begin_record(out, kind == MAP_HIST || kind == MAP_LHIST  ? "hist"
                      : kind == MAP_AVG || kind == MAP_STATS ? "stats"
                                                             : "map");
    text_char(out, '{');
    escape_json_string(out, answer->map->name);
    CLEANUP(ranking_free) struct ranking ranking = ranking_for_print(answer);
    bool keyed = !ranking.count || ranking.entries[0]->key;
    text_add(out, keyed ? ": {" : ": ");
    for (size_t i = 0; i < ranking.count; i++) {
        text_add(out, i ? ", " : "");
        write_entry(out, answer, ranking.entries[i]);
    }
    text_add(out, keyed ? "}}" : "}");
    if (answer->watched < 1) {
        text_add(out, ", \"watched\": ");
        share_write_json(out, answer->watched);
    }
    text_add(out, "}\n");
}

void script_json_write(struct text *out, const struct event *event)
{
    if (event->kind == EVENT_MAP)
        return write_map(out, event->answer);
    if (event->kind == EVENT_PRINT) {
        begin_record(out, "value");
        write_value(out, event->values);
    } else {
        CLEANUP(text_free) struct text printed = {0};
        printing_write(&printed, event, false);
        if (event->kind == EVENT_JOIN)
            printed.length--; /* its newline */
        begin_record(out, event->kind == EVENT_JOIN ? "join" : event->kind == EVENT_TIME ? "time" : "printf");
        write_string(out, &printed);
    }
    text_add(out, "}\n");
}
