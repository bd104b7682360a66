/* The numbers in samples, over time. */
#include "base/match.h"
#include "view/digest/parts.h"

#include <math.h>

enum {
    MOST_SERIES = 512,
    MOST_CHARTED_RUNS = 100, /* of a benchmark, whose counters are all kept */
    MOST_POINTS = 1200,
    DEEPEST_FIELD = 3,
};

static struct digest_series *series_for(struct digest *digest, const char *name, const struct event *event)
{
    vec_each (series, &digest->facts.series)
        if (series->run == event->run && same(series->name, name) &&
            (!event->source || same(series->source, event->source)))
            return series;
    if (event->run > MOST_CHARTED_RUNS)
        return NULL;
    if (digest->facts.series.count == MOST_SERIES) {
        digest_note_gap(digest, "Only the first %d sampled series are charted.", MOST_SERIES);
        return NULL;
    }
    return vec_push(&digest->facts.series,
                    (struct digest_series){digest_keep(digest, name), digest_keep(digest, event->source),
                                           event->run, .step = 1});
}

/* Each step keeps its lowest and its highest point, in their order. `count` of the points are in use. */
static size_t add_point(struct digest_point *points, size_t count, uint64_t step, struct digest_point point)
{
    if (count < 2 || points[count - 2].time / step != point.time / step) {
        points[count] = point;
        return count + 1;
    }
    struct digest_point *first = &points[count - 2], *second = first + 1;
    if (point.value > MAX(first->value, second->value) || point.value < MIN(first->value, second->value)) {
        const bool keeps_second = (point.value > first->value) == (second->value < first->value);
        *first = keeps_second ? *second : *first;
        *second = point;
    }
    return count;
}

static void thin(struct digest_series *series)
{
    size_t count = 0;
    series->step *= 2;
    for (size_t i = 0; i < series->points.count; i++)
        count = add_point(series->points.items, count, series->step, series->points.items[i]);
    series->points.count = count;
}

static void add_number(struct digest_series *series, struct digest_point point)
{
    const double distance = point.value - series->mean;
    series->latest = point.value;
    series->mean += distance / (double)++series->count;
    series->squares += distance * (point.value - series->mean);
    while (series->points.count >= MOST_POINTS && series->step < UINT64_C(1) << 63)
        thin(series);
    vec_push(&series->points, point);
    series->points.count = add_point(series->points.items, series->points.count - 1, series->step, point);
}

static void take_fields(struct digest *digest, const struct event *event, const struct value *first,
                        uint64_t time, unsigned depth)
{
    struct text *name = &digest->scratch;
    const size_t prefix = name->length;
    for (const struct value *value = first; value; value = value->next, name->length = prefix) {
        text_add(name, depth ? "." : "");
        text_add(name, value->name ? value->name : "");
        if (value->kind == VALUE_STRUCT && depth < DEEPEST_FIELD)
            take_fields(digest, event, value->first, time, depth + 1);
        if (value->kind != VALUE_BOOL && !(value_is_number(value) && isfinite(value_as_real(value))))
            continue;
        struct digest_series *series = series_for(digest, text_string(name), event);
        if (series)
            add_number(series, (struct digest_point){time, value_as_real(value)});
    }
}

void digest_take_sample(struct digest *digest, const struct event *event, uint64_t time)
{
    digest->scratch.length = 0;
    take_fields(digest, event, event->values, time, 0);
}
