#include "view/web/metrics.h"

#include "view/web/map_metrics.h"

enum {
    DEFAULT_SERIES_LIMIT = 200,
    /* A function gets series only once it has a hundredth of a profile, and two samples. That leaves room
     * for those that grow hot later. */
    LEAST_SHARE = 100,
    LEAST_SAMPLES = 2,
};

enum own {
    START,
    EVENTS,
    LOST,
    GAPS,
    THROTTLES,
    PROBE_ON,
    WATCHED,
    OVER_LIMIT,
    MAP_FULL,
    SAMPLE,
    PROFILE,
    SELF_TIME,
    INCLUSIVE_TIME,
    OWN_METRICS
};

static const struct own_metric {
    const char *name, *type, *help;
} own[OWN_METRICS] = {
    [START] = {"glim_run_start_time_seconds", "gauge", "When the run began, since 1970."},
    [EVENTS] = {"glim_run_events_total", "counter", "Events so far."},
    [LOST] = {"glim_run_lost_total", "counter", "Events that were lost, and are missing from the rest."},
    [GAPS] = {"glim_run_gaps", "gauge", "Other reasons why the results are partial, such as failed nodes."},
    [THROTTLES] = {"glim_run_throttles_total", "counter", "Times that the budget took a probe off."},
    [PROBE_ON] = {"glim_run_probe_on", "gauge", "Whether a probe that the budget once took off is on now."},
    [WATCHED] = {"glim_run_watched_ratio", "gauge",
                 "The share of the time for which a map's probes were on."},
    [OVER_LIMIT] = {"glim_run_keys_over_limit", "gauge", "Keys of a map that are added up as [other]."},
    [MAP_FULL] = {"glim_run_map_full", "gauge", "Whether a map has had more keys than glim keeps."},
    [SAMPLE] = {"glim_sample", "gauge", "The latest value of an expression."},
    [PROFILE] = {"glim_profile_seconds_total", "counter", "All the time that a profile has seen."},
    [SELF_TIME] = {"glim_profile_self_seconds_total", "counter", "Time in a function's own code."},
    [INCLUSIVE_TIME] = {"glim_profile_inclusive_seconds_total", "counter",
                        "Time in a function and in what it calls."},
};

/* Labels that were made once for something with a name, and stay its own. */
struct labelled {
    struct table by_name;
    struct claims labels;
};

struct metrics {
    size_t limit;
    struct arena arena;
    struct claims names;
    VEC(struct map_metrics *) maps;
    struct labelled probes, samples, functions[FLAME_COUNT];
};

struct metrics *metrics_new(uint32_t series_limit)
{
    struct metrics *self = allocate_zeroed(1, sizeof *self);
    self->limit = series_limit ? series_limit : DEFAULT_SERIES_LIMIT;
    for (size_t i = 0; i < OWN_METRICS; i++)
        claim(&self->names, own[i].name);
    return self;
}

static void labelled_free(struct labelled *labelled)
{
    table_free(&labelled->by_name);
    table_free(&labelled->labels.hashes);
}

void metrics_free(struct metrics *self)
{
    if (!self)
        return;
    vec_each (map, &self->maps)
        map_series_free(&(*map)->series);
    vec_free(&self->maps);
    labelled_free(&self->probes);
    labelled_free(&self->samples);
    for (size_t i = 0; i < COUNT_OF(self->functions); i++)
        labelled_free(&self->functions[i]);
    table_free(&self->names.hashes);
    arena_free(&self->arena);
    free(self);
}

/* The labels `before`, and then label="name". NULL if it has none yet, and may get none. */
static const char *labels_for(struct metrics *self, struct labelled *labelled, const char *before,
                              const char *label, const char *name, bool may_add)
{
    const char *kept = table_get(&labelled->by_name, hash_string(name));
    if (kept || !may_add)
        return kept;
    CLEANUP(text_free) struct text labels = {0};
    text_add(&labels, before);
    exposition_label(&labels, label, name, strlen(name));
    kept = exposition_distinct(&labelled->labels, &self->arena, &labels);
    table_put(&labelled->by_name, hash_string(name), (void *)kept);
    return kept;
}

/* The samples of a family must stand together, so each is gathered apart. */
struct writing {
    struct metrics *metrics;
    struct text families[OWN_METRICS];
};

static void add(struct writing *writing, enum own metric, const char *labels, metric_number number)
{
    exposition_sample(&writing->families[metric], own[metric].name, "", labels, number);
}

static void add_facts(struct writing *writing, const struct digest_facts *facts)
{
    struct metrics *self = writing->metrics;
    add(writing, START, "", in_seconds(facts->wall_time));
    add(writing, EVENTS, "", facts->events);
    add(writing, LOST, "", facts->lost);
    add(writing, GAPS, "", facts->gaps.count);
    vec_each (probe, &facts->throttled) {
        const char *labels = labels_for(self, &self->probes, "", "probe", probe->name, true);
        add(writing, THROTTLES, labels, probe->throttles);
        add(writing, PROBE_ON, labels, !probe->is_off);
    }
    vec_each (series, &facts->series) {
        const char *labels = labels_for(self, &self->samples, "", "expression", series->name,
                                        self->samples.by_name.count < self->limit);
        if (labels && series->count)
            add(writing, SAMPLE, labels, series->latest);
    }
}

static void add_profile(void *context, const struct digest_flame *flame)
{
    struct writing *writing = context;
    const struct stack_tree *tree = flame->tree;
    if (flame->unit == FLAME_COUNT || !tree->amount)
        return;
    const bool is_cpu = flame->unit == FLAME_SAMPLES;
    const char *profile = is_cpu ? "profile=\"cpu\"" : "profile=\"off-cpu\"";
    /* Whole, so that rounding cannot make a counter fall. */
    const uint64_t period = is_cpu ? tree->nanoseconds / tree->amount : 1;
    add(writing, PROFILE, profile, in_seconds(tree->amount * period));
    struct labelled *functions = &writing->metrics->functions[flame->unit];
    struct function_shares shares = stack_tree_functions(tree);
    CLEANUP(text_free) struct text name = {0};
    vec_each (share, &shares) {
        name.length = 0;
        text_add(&name, share->frame->function);
        text_add(&name, share->frame->in_kernel ? "_[k]" : "");
        const bool is_hot =
            (is_cpu ? share->own : share->total) >= MAX(tree->amount / LEAST_SHARE, LEAST_SAMPLES);
        const char *labels = labels_for(writing->metrics, functions, profile, "function", text_string(&name),
                                        is_hot && functions->by_name.count < writing->metrics->limit);
        if (labels) {
            add(writing, SELF_TIME, labels, in_seconds(share->own * period));
            add(writing, INCLUSIVE_TIME, labels, in_seconds(share->total * period));
        }
    }
    vec_free(&shares);
}

static void write_map(struct writing *writing, struct text *out, const struct digest *digest, size_t index)
{
    struct metrics *self = writing->metrics;
    CLEANUP(arena_free) struct arena scratch = {0};
    const struct digest_map map = digest_map(digest, index, &scratch);
    if (index == self->maps.count) {
        vec_push(&self->maps, arena_new(&self->arena, struct map_metrics));
        map_metrics_begin(self->maps.items[index], &map, &self->names, self->limit);
    }
    struct map_metrics *metrics = self->maps.items[index];
    map_metrics_write(metrics, out, &map);
    if (!map.is_of_events)
        add(writing, WATCHED, metrics->labels, map.answer.watched);
    add(writing, OVER_LIMIT, metrics->labels, metrics->series.keys_over_limit);
    add(writing, MAP_FULL, metrics->labels, map.answer.lacks_keys);
}

void metrics_write(struct metrics *self, struct text *out, const struct digest *digest)
{
    struct writing writing = {.metrics = self};
    for (size_t i = 0; i < digest_map_count(digest); i++)
        write_map(&writing, out, digest, i);
    add_facts(&writing, digest_facts(digest));
    digest_each_flame(digest, add_profile, &writing);
    for (size_t i = 0; i < OWN_METRICS; i++) {
        if (writing.families[i].length)
            exposition_family(out, own[i].name, "", own[i].type, own[i].help);
        text_append(out, writing.families[i].bytes, writing.families[i].length);
        text_free(&writing.families[i]);
    }
}
