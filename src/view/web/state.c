#include "view/web/state.h"

#include "view/digest/parts.h"
#include "view/json.h"
#include "view/json_view.h"
#include "view/values.h"

static void write_flag(struct text *out, const char *key, bool flag)
{
    json_key(out, key);
    text_add(out, flag ? "true" : "false");
}

/* Begins an object in a list with its first key. */
static void begin_item(struct text *out, const char *key, const char *text)
{
    text_format(out, "%s{\"%s\":", out->bytes[out->length - 1] == '[' ? "" : ",", key);
    escape_json_string(out, text);
}

static void write_sources(struct text *out, const struct digest *digest)
{
    text_add(out, ",\"sources\":[");
    text_append(out, digest->start_record.bytes, digest->start_record.length);
    vec_each (source, &digest->facts.sources) {
        text_add(out, source == digest->facts.sources.items ? "" : ",");
        json_write_source(out, source);
    }
    text_char(out, ']');
}

static void write_troubles(struct text *out, const struct digest *digest)
{
    text_add(out, ",\"throttled\":[");
    vec_each (probe, &digest->facts.throttled) {
        begin_item(out, "probe", probe->name);
        write_flag(out, "off", probe->is_off);
        json_number(out, "times", probe->throttles);
        text_char(out, '}');
    }
    text_add(out, "],\"notices\":");
    journal_write(digest->notices, out);
    text_add(out, ",\"gaps\":[");
    vec_each (gap, &digest->facts.gaps) {
        text_add(out, gap == digest->facts.gaps.items ? "" : ",");
        escape_json_string(out, *gap);
    }
    text_char(out, ']');
}

static void write_series(struct text *out, const struct digest_series *series)
{
    begin_item(out, "name", series->name);
    if (series->source)
        json_string(out, "source", series->source);
    if (series->run)
        json_number(out, "run", series->run);
    json_number(out, "count", series->count);
    text_format(out, ",\"latest\":%.15g", series->latest);
    text_add(out, ",\"points\":[");
    vec_each (point, &series->points)
        text_format(out, "%s[%lu,%.15g]", point == series->points.items ? "" : ",", point->time,
                    point->value);
    text_add(out, "]}");
}

static void write_run(struct text *out, const struct digest_run *run)
{
    begin_item(out, "event", "counters");
    if (run->source)
        json_string(out, "source", run->source);
    json_number(out, "run", run->run);
    json_key(out, "values");
    values_write_json(out, run->values, true);
    text_char(out, '}');
}

void state_write(struct text *out, struct digest *digest, const struct text *comparison)
{
    const struct digest_facts *facts = &digest->facts;
    text_add(out, facts->is_live ? "{\"live\":true" : "{\"live\":false");
    write_flag(out, "ended", facts->has_ended);
    json_number(out, "duration", facts->duration);
    json_number(out, "events", facts->events);
    json_number(out, "lost", facts->lost);
    if (facts->has_ended)
        text_format(out, ",\"overhead\":%.6f", facts->overhead);
    write_sources(out, digest);
    state_write_maps(out, digest);
    state_write_flames(out, digest);
    write_troubles(out, digest);
    text_add(out, ",\"series\":[");
    vec_each (series, &facts->series)
        write_series(out, series);
    text_add(out, "],\"runs\":[");
    vec_each (run, &facts->runs)
        write_run(out, run);
    text_add(out, "],\"recent\":");
    journal_write(digest->recent, out);
    json_number(out, "earlier", journal_earlier(digest->recent));
    json_key(out, "slowest");
    slowest_write(&digest->slowest, out);
    if (comparison) {
        json_key(out, "compare");
        text_append(out, comparison->bytes, comparison->length);
    }
    text_char(out, '}');
}
