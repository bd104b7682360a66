/* A saved run as Trace Event JSON. */
#include "base/match.h"
#include "view/export/export.h"
#include "view/export/flame_chart.h"
#include "view/export/slices.h"
#include "view/json.h"
#include "view/values.h"

#include <math.h>

/* What a record's place on the timeline says already. */
#define IMPLIED "event ts pid tid goid source id fn name depth ns"

enum {
    LONGEST_TITLE = 80
};

struct perfetto {
    struct view view;
    struct timeline timeline;
    struct slices slices;
    struct flame_chart chart;
    uint64_t end;
    struct text args;
    struct arena scratch; /* for one event */
};

static void start(struct view *view, const struct run_start *start)
{
    timeline_open(&((struct perfetto *)view)->timeline, start);
}

static void write_member(struct text *out, const char *key, const struct value *value)
{
    text_char(out, ',');
    escape_json_string(out, key);
    text_char(out, ':');
    value_write_json(out, value);
}

static void gather_args(struct text *args, const struct value *record)
{
    args->length = 0;
    for (const struct value *part = record ? record->first : NULL; part; part = part->next)
        if (!is_one_of(part->name, IMPLIED))
            write_member(args, part->name, part);
}

static void mark(struct perfetto *self, const struct event *event, const char *category, const char *name)
{
    const bool is_notice = event->kind == EVENT_LOST || event->kind == EVENT_THROTTLE;
    timeline_instant(&self->timeline, category, name, timeline_track(&self->timeline, event), event->time,
                     is_notice ? 'g' : 't', &self->args);
}

static bool is_plottable(const struct value *value)
{
    return value->kind == VALUE_SIGNED || value->kind == VALUE_UNSIGNED ||
           (value->kind == VALUE_FLOAT && isfinite(value->real));
}

/* A sample that has more than numbers is marked as well. */
static void plot(struct perfetto *self, const struct event *event)
{
    CLEANUP(text_free) struct text args = {0};
    bool has_more = false;
    for (const struct value *value = event->values; value; value = value->next) {
        has_more |= !is_plottable(value);
        if (!is_plottable(value))
            continue;
        args.length = 0;
        write_member(&args, "value", value);
        timeline_begin(&self->timeline, 'C', "sample", value->name, timeline_track(&self->timeline, event),
                       event->time);
        timeline_end(&self->timeline, &args);
    }
    if (has_more)
        mark(self, event, "sample", "sample");
}

/* The start of the first line of the record's text. */
static const char *title_of(struct perfetto *self, const struct event *event, const char *otherwise)
{
    const char *text = saved_text(&self->scratch, event->saved, "text");
    const size_t length = utf8_trim((const uint8_t *)text, MIN(strcspn(text, "\n"), LONGEST_TITLE));
    return length ? arena_string(&self->scratch, text, length) : otherwise;
}

static void mark_event(struct perfetto *self, const struct event *event)
{
    struct arena *scratch = &self->scratch;
    switch (event->kind) {
    case EVENT_LINE:
        return mark(self, event, "line",
                    arena_format(scratch, "%s:%d", event->file ? basename(event->file) : "", event->line));
    case EVENT_USDT:
        return mark(self, event, "usdt", event->function);
    case EVENT_LOST:
        return mark(self, event, "lost", arena_format(scratch, "lost %lu", event->lost));
    case EVENT_THROTTLE:
        return mark(self, event, "throttle",
                    arena_format(scratch, "%s: %s", event->armed ? "watching again" : "over the budget",
                                 event->function));
    case EVENT_COUNTERS:
        return mark(self, event, "counters", arena_format(scratch, "run %u", event->run));
    case EVENT_SIGNAL:
        return mark(self, event, "signal", saved_text(scratch, event->saved, "signal"));
    case EVENT_EXIT:
        return mark(self, event, "exit", title_of(self, event, "exit"));
    default:
        return mark(self, event, "print", title_of(self, event, "print"));
    }
}

static void show(struct view *view, const struct event *event)
{
    struct perfetto *self = (struct perfetto *)view;
    self->end = MAX(self->end, event->time + (event->kind == EVENT_SYSCALL ? event->duration : 0));
    if (event->kind == EVENT_MAP)
        return;
    view->events += event->kind != EVENT_LOST && event->kind != EVENT_THROTTLE;
    if (event->kind == EVENT_STACK)
        return flame_chart_add(&self->chart, event);
    arena_reset(&self->scratch);
    gather_args(&self->args, event->saved);
    switch (event->kind) {
    case EVENT_CALL:
        return slices_call(&self->slices, event, &self->args);
    case EVENT_RETURN:
        return slices_return(&self->slices, event, &self->args);
    case EVENT_SYSCALL:
    case EVENT_SYSCALL_PENDING:
        return slices_syscall(&self->slices, event, saved_text(&self->scratch, event->saved, "name"),
                              &self->args);
    case EVENT_SAMPLE:
        return plot(self, event);
    default:
        return mark_event(self, event);
    }
}

static void advance(struct view *view, uint64_t time)
{
    struct perfetto *self = (struct perfetto *)view;
    self->end = time == UINT64_MAX ? self->end : MAX(self->end, time);
}

static void finish(struct view *view, const struct run_summary *summary)
{
    struct perfetto *self = (struct perfetto *)view;
    struct text *out = &view->output->pending;
    slices_finish(&self->slices, self->end);
    flame_chart_finish(&self->chart);
    for (size_t i = 0; i < summary->gap_count; i++)
        timeline_instant(&self->timeline, "gap", summary->gaps[i],
                         timeline_track(&self->timeline, &(struct event){.kind = EVENT_LOST}), self->end, 'g',
                         NULL);
    text_add(out, "\n],\"displayTimeUnit\":\"ns\",\"otherData\":{\"version\":\"glim " GLIM_VERSION "\"");
    json_number(out, "lost", summary->lost);
    text_add(out, "}}\n");
}

static void close_view(struct view *view)
{
    struct perfetto *self = (struct perfetto *)view;
    flame_chart_free(&self->chart);
    slices_free(&self->slices);
    timeline_free(&self->timeline);
    text_free(&self->args);
    arena_free(&self->scratch);
    free(self);
}

struct view *perfetto_view_new(struct output *output)
{
    static const struct view_operations operations = {start, show, advance, finish, close_view};
    struct perfetto *self = allocate_zeroed(1, sizeof *self);
    self->view = (struct view){.operations = &operations, .output = output, .room = UINT64_MAX};
    self->timeline.output = output;
    self->slices.timeline = self->chart.timeline = &self->timeline;
    return &self->view;
}
