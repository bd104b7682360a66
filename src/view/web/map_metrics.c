#include "view/web/map_metrics.h"

#include "base/match.h"

enum shape {
    GAUGE,
    COUNTER,
    SUMMARY,
    HISTOGRAM,
    LATENCY,
};

/* What each shape puts after its stem. */
static const char *const endings[][7] = {
    [GAUGE] = {""},
    [COUNTER] = {"_total"},
    [SUMMARY] = {"", "_sum", "_count"},
    [HISTOGRAM] = {"", "_bucket", "_sum", "_count"},
    [LATENCY] = {"_seconds", "_seconds_bucket", "_seconds_sum", "_seconds_count", "_errors_total",
                 "_max_seconds"},
};

static enum shape shape_of(const struct script_map *map)
{
    switch (map->kind) {
    case MAP_COUNT:
        return COUNTER;
    case MAP_SUM:
        return map->is_signed ? GAUGE : COUNTER;
    case MAP_AVG:
    case MAP_STATS:
        return SUMMARY;
    case MAP_HIST:
    case MAP_LHIST:
        return HISTOGRAM;
    case MAP_LATENCY:
        return LATENCY;
    default:
        return GAUGE;
    }
}

static void write_stem(struct text *stem, const struct digest_map *map)
{
    const char *name = map->answer.map->name;
    const enum shape shape = shape_of(map->answer.map);
    name += *name == '@';
    text_add(stem, "glim_");
    exposition_name(stem, *name ? name : "map");
    const char *so_far = text_string(stem);
    /* These endings tell a reader what type a metric has. */
    if (shape == COUNTER && ends_with(so_far, "_total"))
        stem->length -= strlen("_total");
    else if (shape != COUNTER && is_one_of(strrchr(so_far, '_'), "_total _count _sum _bucket"))
        text_add(stem, "_value");
}

static bool claim_all(struct claims *names, const char *stem, enum shape shape)
{
    CLEANUP(text_free) struct text name = {0};
    bool is_free = true;
    for (const char *const *ending = endings[shape]; is_free && *ending; ending++) {
        name.length = 0;
        text_format(&name, "%s%s", stem, *ending);
        is_free = claim(names, text_string(&name));
    }
    return is_free;
}

void map_metrics_begin(struct map_metrics *self, const struct digest_map *map, struct claims *names,
                       size_t limit)
{
    const struct script_map *about = map->answer.map;
    struct arena *arena = &self->series.arena;
    CLEANUP(text_free) struct text stem = {0}, labels = {0};
    write_stem(&stem, map);
    self->stem = arena_format(arena, "%s", text_string(&stem));
    for (unsigned number = 2; !claim_all(names, self->stem, shape_of(about)); number++)
        self->stem = arena_format(arena, "%s_%u", text_string(&stem), number);
    exposition_label(&labels, "map", about->name, strlen(about->name));
    self->labels = exposition_distinct(names, arena, &labels);
    map_series_begin(&self->series, about, limit);
}

static void write_help(struct text *help, const struct digest_map *map)
{
    static const char *const kinds[] = {
        [MAP_VALUE] = "value",         [MAP_COUNT] = "count",    [MAP_SUM] = "sum",
        [MAP_MIN] = "minimum",         [MAP_MAX] = "maximum",    [MAP_AVG] = "sum and count",
        [MAP_STATS] = "sum and count", [MAP_HIST] = "histogram", [MAP_LHIST] = "histogram",
    };
    const struct script_map *about = map->answer.map;
    if (about->kind == MAP_LATENCY)
        text_format(help, "How long calls took%s%s.", about->by ? ", by " : "", about->by ? about->by : "");
    else if (map->is_of_events)
        text_add(help, "Events that were shown.");
    else
        text_format(help, "The %s in %s.", kinds[about->kind], about->name);
}

static metric_number sum_of(const struct script_map *map, const struct series *series)
{
    return map->kind == MAP_LATENCY ? in_seconds(series->total.shown)
           : map->is_signed         ? series->level
                                    : series->total.shown;
}

/* What closes each bucket's line, up to its count. They are spelled once for all keys. */
static const char **spell_edges(struct arena *arena, const struct map_series *all, bool is_latency)
{
    const char **edges = arena_array(arena, const char *, all->edges.count + 1);
    CLEANUP(text_free) struct text number = {0};
    for (size_t i = 0; i < all->edges.count; i++, number.length = 0) {
        exposition_number(&number, is_latency ? in_seconds(all->edges.items[i]) : all->edges.items[i]);
        edges[i] = arena_format(arena, "le=\"%s\"} ", text_string(&number));
    }
    edges[all->edges.count] = "le=\"+Inf\"} ";
    return edges;
}

static void write_histogram(const struct map_metrics *self, struct text *out, const struct digest_map *map,
                            const char *help)
{
    const struct script_map *about = map->answer.map;
    const bool is_latency = about->kind == MAP_LATENCY;
    CLEANUP(arena_free) struct arena arena = {0};
    const char *name = arena_format(&arena, "%s%s", self->stem, is_latency ? "_seconds" : ""),
               **edges = spell_edges(&arena, &self->series, is_latency);
    exposition_family(out, name, "", "histogram", help);
    vec_each (each, &self->series.all) {
        const struct series *series = *each;
        const char *head =
            arena_format(&arena, "%s_bucket{%s%s", name, series->labels, *series->labels ? "," : "");
        uint64_t count = 0;
        for (size_t i = 0; i <= self->series.edges.count; i++) {
            count += series->buckets[i].shown;
            text_add(out, head);
            text_add(out, edges[i]);
            text_unsigned(out, count);
            text_char(out, '\n');
        }
        if (is_latency || map->has_sums)
            exposition_sample(out, name, "_sum", series->labels, sum_of(about, series));
        exposition_sample(out, name, "_count", series->labels, count);
    }
}

static void write_errors_and_longest(const struct map_metrics *self, struct text *out)
{
    exposition_family(out, self->stem, "_errors_total", "counter", "Calls that failed.");
    vec_each (series, &self->series.all)
        exposition_sample(out, self->stem, "_errors_total", (*series)->labels, (*series)->errors.shown);
    exposition_family(out, self->stem, "_max_seconds", "gauge", "The longest call so far.");
    vec_each (series, &self->series.all)
        exposition_sample(out, self->stem, "_max_seconds", (*series)->labels, in_seconds((*series)->level));
}

static void write_numbers(const struct map_metrics *self, struct text *out, const struct script_map *map,
                          const char *help)
{
    static const char *const types[] = {[GAUGE] = "gauge", [COUNTER] = "counter", [SUMMARY] = "summary"};
    const enum shape shape = shape_of(map);
    exposition_family(out, self->stem, endings[shape][0], types[shape], help);
    vec_each (each, &self->series.all) {
        const struct series *series = *each;
        if (shape == COUNTER) {
            exposition_sample(out, self->stem, "_total", series->labels,
                              map->kind == MAP_COUNT ? series->count.shown : series->total.shown);
        } else if (shape == SUMMARY) {
            exposition_sample(out, self->stem, "_sum", series->labels, sum_of(map, series));
            exposition_sample(out, self->stem, "_count", series->labels, series->count.shown);
        } else if (series->is_present) {
            exposition_sample(out, self->stem, "", series->labels, series->level);
        }
    }
}

void map_metrics_write(struct map_metrics *self, struct text *out, const struct digest_map *map)
{
    map_series_update(&self->series, map);
    if (!self->series.all.count)
        return;
    CLEANUP(text_free) struct text help = {0};
    write_help(&help, map);
    const enum shape shape = shape_of(map->answer.map);
    if (shape < HISTOGRAM)
        return write_numbers(self, out, map->answer.map, text_string(&help));
    write_histogram(self, out, map, text_string(&help));
    if (shape == LATENCY)
        write_errors_and_longest(self, out);
}
