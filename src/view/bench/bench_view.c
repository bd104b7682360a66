#include "base/escape.h"
#include "view/bench/costs.h"
#include "view/bench/heading.h"
#include "view/bench/timeline.h"
#include "view/view.h"

#include <math.h>

enum {
    NAME_WIDTH = 24,
    AMOUNT_WIDTH = 10,
    SERIES_WIDTH = 9,
};

struct benchmark {
    struct text heading;
    struct costs costs;
    struct timeline *growing, *latest; /* the second is of a run that ended */
};

struct bench_view {
    struct view view;
    VEC(struct benchmark) sources;
};

static void start(struct view *view, const struct run_start *start)
{
    struct bench_view *self = (struct bench_view *)view;
    for (size_t i = 0; i < MAX(start->source_count, 1); i++)
        heading_write(&vec_push(&self->sources, (struct benchmark){0})->heading, start, i);
}

static void take(struct view *view, const struct event *event)
{
    struct bench_view *self = (struct bench_view *)view;
    if (event->source_index >= self->sources.count)
        return;
    struct benchmark *benchmark = &self->sources.items[event->source_index];
    if (event->kind == EVENT_SAMPLE && event->run) {
        if (!benchmark->growing)
            benchmark->growing = allocate_zeroed(1, sizeof *benchmark->growing);
        if (benchmark->growing->run != event->run)
            *benchmark->growing = (struct timeline){.run = event->run};
        timeline_add(benchmark->growing, event->values);
    } else if (event->kind == EVENT_COUNTERS) {
        const uint64_t failed = benchmark->costs.failed;
        costs_add_run(&benchmark->costs, event->values);
        if (benchmark->costs.failed == failed) {
            free(benchmark->latest);
            benchmark->latest = benchmark->growing;
            benchmark->growing = NULL;
        }
        view->events++;
    }
}

static void write_amount(struct text *out, double amount, enum amount_unit unit)
{
    CLEANUP(text_free) struct text cell = {0};
    if (isnan(amount))
        text_char(&cell, '-');
    else
        amount_write(&cell, amount, unit);
    text_char(out, ' ');
    column_write(out, text_string(&cell), AMOUNT_WIDTH);
}

static void write_cost(struct text *out, const struct cost *cost, uint64_t runs)
{
    CLEANUP(text_free) struct text name = {0};
    const enum amount_unit unit = unit_of_name(cost->name);
    escape_plain(&name, cost->name);
    column_write(out, text_string(&name), -NAME_WIDTH);
    if (cost->moments.count == 0)
        return text_format(out, " <%s>\n", absence_name(cost->absence));
    write_amount(out, cost->moments.mean, unit);
    write_amount(out, moments_deviation(cost->moments), unit);
    write_amount(out, cost->least, unit);
    write_amount(out, cost->most, unit);
    if (cost->counted_share < 1)
        text_format(out, "  scaled: counted as little as %.0f%% of the time",
                    floor(100 * cost->counted_share));
    if (cost->moments.count < (double)runs)
        text_format(out, "  in only %.0f of the runs", cost->moments.count);
    text_char(out, '\n');
}

static void write_benchmark(struct text *out, const struct benchmark *benchmark)
{
    const struct costs *costs = &benchmark->costs;
    text_append(out, benchmark->heading.bytes, benchmark->heading.length);
    if (costs->runs) {
        const size_t line = (text_char(out, '\n'), out->length);
        text_format(out, "%lu run%s", costs->runs, costs->runs == 1 ? "" : "s");
        text_format(out, "%*s %*s %*s %*s %*s\n", NAME_WIDTH - (int)(out->length - line), "", AMOUNT_WIDTH,
                    "mean", AMOUNT_WIDTH, "std dev", AMOUNT_WIDTH, "min", AMOUNT_WIDTH, "max");
    }
    vec_each (cost, &costs->all)
        write_cost(out, cost, costs->runs);
    if (costs->failed)
        text_format(out, "%lu run%s failed, and %s left out\n", costs->failed, costs->failed == 1 ? "" : "s",
                    costs->failed == 1 ? "is" : "are");
    const struct timeline *timeline = benchmark->latest ? benchmark->latest : benchmark->growing;
    if (timeline) {
        text_format(out, "\ntimeline of run %u%s\n", timeline->run,
                    benchmark->latest || costs->failed ? "" : ", which did not finish");
        timeline_write(out, timeline, SERIES_WIDTH);
    }
}

static void finish(struct view *view, const struct run_summary *summary)
{
    (void)summary;
    const char *gap = "";
    vec_each (benchmark, &((struct bench_view *)view)->sources) {
        if (!benchmark->costs.runs && !benchmark->costs.failed && !benchmark->growing)
            continue;
        text_add(&view->output->pending, gap);
        write_benchmark(&view->output->pending, benchmark);
        gap = "\n";
    }
}

static void advance(struct view *view, uint64_t time)
{
    (void)view;
    (void)time;
}

static void close_view(struct view *view)
{
    struct bench_view *self = (struct bench_view *)view;
    vec_each (benchmark, &self->sources) {
        text_free(&benchmark->heading);
        costs_free(&benchmark->costs);
        free(benchmark->growing);
        free(benchmark->latest);
    }
    vec_free(&self->sources);
    free(self);
}

struct view *bench_view_new(struct output *output)
{
    static const struct view_operations operations = {start, take, advance, finish, close_view};
    struct bench_view *self = allocate_zeroed(1, sizeof *self);
    self->view = (struct view){.operations = &operations, .output = output, .room = UINT64_MAX};
    return &self->view;
}
