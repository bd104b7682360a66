/* The call tree. A call's line is held back for a moment: if it returns with nothing traced inside it, the
 * two share one line. Otherwise it opens with an arrow, and closes with another. */
#include "base/clock.h"
#include "base/escape.h"
#include "view/latency.h"
#include "view/live.h"
#include "view/strace_line.h"
#include "view/values.h"
#include "view/view.h"

#include <time.h>

enum {
    DEEPEST_INDENT = 40,
    HELD_LIMIT = 1024
};

#define HOLD_TIME (100 * MILLISECOND)

/* Held calls form a ring, oldest first, through a head that is no call. */
struct held {
    struct held *older, *newer;
    uint64_t strand, id, time;
    struct text line, stack;
    size_t arrow_at;
};

struct text_view {
    struct view view;
    struct table by_strand;
    struct held ring, *spare;
    int64_t wall_offset;
    time_t clock_second;
    char clock[16];
    bool several_processes;
    uint32_t first_pid;
    bool is_live; /* an interim answer is on the screen */
    const char *dim, *bold, *red, *normal;
};

static struct text_view *self_of(struct view *view)
{
    return (struct text_view *)view;
}

static void start(struct view *view, const struct run_start *start)
{
    self_of(view)->wall_offset = (int64_t)(start->wall_time - start->time);
    self_of(view)->several_processes = start->target_count > 1 || start->open_ended;
    self_of(view)->first_pid = start->target_count ? (uint32_t)start->targets->pid : 0;
}

static inline void style(struct text *out, const char *code)
{
    if (code)
        text_add(out, code);
}

static void write_time(struct text_view *self, struct text *out, uint64_t time)
{
    uint64_t wall = time + (uint64_t)self->wall_offset;
    time_t second = (time_t)(wall / SECOND);
    if (second != self->clock_second || !*self->clock) {
        struct tm parts;
        strftime(self->clock, sizeof self->clock, "%H:%M:%S.", localtime_r(&second, &parts));
        self->clock_second = second;
    }
    char *at = memcpy(text_room(out, 16), self->clock, 16);
    uint32_t microseconds = (uint32_t)(wall % SECOND / MICROSECOND);
    for (int digit = 14; digit >= 9; digit--, microseconds /= 10)
        at[digit] = (char)('0' + microseconds % 10);
    at[15] = ' ';
    out->length += 16;
}

static void write_margin(struct text_view *self, struct text *out, const struct event *event)
{
    style(out, self->dim);
    write_time(self, out, event->time);
    source_label_write(out, event);
    self->first_pid = self->first_pid ? self->first_pid : event->pid;
    self->several_processes |= self->first_pid && event->pid && event->pid != self->first_pid;
    if (self->several_processes)
        text_format(out, "%u/", event->pid);
    text_char(out, event->goid ? 'g' : 't');
    text_unsigned(out, event->goid ? event->goid : event->tid);
    style(out, self->normal);
    size_t indent = 1 + 2 * (size_t)MIN(event->depth, DEEPEST_INDENT);
    memset(text_room(out, indent), ' ', indent);
    out->length += indent;
    if (event->depth > DEEPEST_INDENT)
        text_format(out, "[%u] ", event->depth);
}

static void write_name(const struct text_view *self, struct text *out, const struct event *event)
{
    style(out, self->bold);
    escape_plain(out, event->function);
    style(out, self->normal);
}

static void write_values(struct text *out, const struct event *event)
{
    for (const struct value *value = event->values; value; value = value->next) {
        if (value->name) {
            escape_plain(out, value->name);
            text_char(out, '=');
        }
        value_write_text(out, value, event->is_go ? "nil" : "NULL");
        if (value->next)
            text_add(out, ", ");
    }
}

static void write_call(const struct text_view *self, struct text *out, const struct event *event)
{
    write_name(self, out, event);
    text_add(out, event->described || event->shows ? "(" : "(<no debug info>");
    write_values(out, event);
    text_char(out, ')');
}

static void write_line(const struct text_view *self, struct text *out, const struct event *event)
{
    const char *file = event->file ? event->file : "", *slash = strrchr(file, '/');
    style(out, self->bold);
    escape_plain(out, slash ? slash + 1 : file);
    text_format(out, ":%d", event->line);
    style(out, self->normal);
    text_add(out, " in ");
    escape_plain(out, event->function);
    text_add(out, !event->described ? ": <no debug info>" : event->values ? ": " : "");
    write_values(out, event);
}

static void write_stack(const struct text_view *self, struct text *out, const struct event *event)
{
    if (!event->stack)
        return;
    vec_each (frame, &event->stack->frames) {
        text_add(out, "    at ");
        escape_plain(out, frame->function);
        style(out, self->dim);
        if (frame->file) {
            text_add(out, "  ");
            escape_plain(out, frame->file);
            text_format(out, ":%d", frame->line);
        }
        text_add(out, frame->inlined ? " (inlined)" : "");
        style(out, self->normal);
        text_char(out, '\n');
    }
    text_add(out, event->stack->cut ? "    ... (the rest could not be read)\n" : "");
}

static void write_outcome(const struct text_view *self, struct text *out, const struct event *event)
{
    if (event->exit != EXIT_RETURNED) {
        style(out, self->red);
        text_format(out, " <%s>", call_exit_name(event->exit));
        style(out, self->normal);
    } else if (event->values) {
        text_add(out, event->values->next ? " = (" : " = ");
        write_values(out, event);
        text_add(out, event->values->next ? ")" : "");
    }
    text_add(out, "  ");
    style(out, self->dim);
    duration_write(out, event->duration);
    style(out, self->normal);
}

static void write_syscall(const struct text_view *self, struct text *out, const struct event *event)
{
    strace_line_write(out, event, true);
    if (!syscall_outcome_of(event).is_timed)
        return;
    text_add(out, "  ");
    style(out, self->dim);
    duration_write(out, event->duration);
    style(out, self->normal);
}

static void end_line(struct text_view *self, uint64_t events)
{
    text_char(&self->view.output->pending, '\n');
    self->view.events += events;
    self->view.room--;
}

static void release(struct text_view *self, struct held *held)
{
    table_remove(&self->by_strand, held->strand);
    held->older->newer = held->newer;
    held->newer->older = held->older;
    held->newer = self->spare;
    self->spare = held;
}

static void show_as_open(struct text_view *self, struct held *held)
{
    struct text *out = &self->view.output->pending;
    if (self->view.room) {
        text_append(out, held->line.bytes, held->arrow_at);
        text_add(out, "→ ");
        text_append(out, held->line.bytes + held->arrow_at, held->line.length - held->arrow_at);
        end_line(self, 1);
        text_append(out, held->stack.bytes, held->stack.length);
    }
    release(self, held);
}

static void hold(struct text_view *self, const struct event *event)
{
    if (self->by_strand.count == HELD_LIMIT)
        show_as_open(self, self->ring.newer);
    struct held *held = self->spare ? self->spare : allocate_zeroed(1, sizeof *held);
    self->spare = held->newer;
    *held = (struct held){self->ring.older, &self->ring,        event->strand,       event->id,
                          event->time,      .line = held->line, .stack = held->stack};
    held->older->newer = self->ring.older = held;
    table_put(&self->by_strand, event->strand, held);
    held->line.length = 0;
    write_margin(self, &held->line, event);
    held->arrow_at = held->line.length;
    write_call(self, &held->line, event);
    held->stack.length = 0;
    write_stack(self, &held->stack, event);
}

static void show_lost(struct text_view *self, const struct event *event)
{
    struct text *out = &self->view.output->pending;
    style(out, self->red);
    write_time(self, out, event->time);
    source_label_write(out, event);
    text_format(out, "lost %lu event%s: ", event->lost, event->lost == 1 ? "" : "s");
    escape_plain(out, event->reason);
    style(out, self->normal);
    text_char(out, '\n');
}

static void show_sample(struct text_view *self, const struct event *event)
{
    struct text *out = &self->view.output->pending;
    if (!view_admit(&self->view, event))
        return;
    style(out, self->dim);
    write_time(self, out, event->time);
    source_label_write(out, event);
    style(out, self->normal);
    write_values(out, event);
    text_char(out, '\n');
}

static void show_interim(struct text_view *self, const struct event *event)
{
    /* A terminal that is behind gets no more pictures to catch up on. */
    struct output *output = self->view.output;
    if (!output->can_redraw || output_is_full(output))
        return;
    CLEANUP(text_free) struct text picture = {0};
    latency_write(&picture, event->answer, event->is_go);
    live_draw(output, text_string(&picture));
    self->is_live = true;
}

static void erase_interim(struct text_view *self)
{
    if (self->is_live)
        live_erase(self->view.output);
    self->is_live = false;
}

static void show_call_or_return(struct text_view *self, const struct event *event)
{
    struct view *view = &self->view;
    struct text *out = &view->output->pending;
    struct held *held = table_get(&self->by_strand, event->strand);
    if (held && held->id == event->id && event->kind == EVENT_RETURN) {
        text_append(out, held->line.bytes, held->line.length);
        write_outcome(self, out, event);
        end_line(self, 2);
        text_append(out, held->stack.bytes, held->stack.length);
        return release(self, held);
    }
    if (held)
        show_as_open(self, held);
    if (!view->room)
        return;
    if (event->kind == EVENT_CALL && event->may_return)
        return hold(self, event);
    write_margin(self, out, event);
    if (event_is_of_kernel(event)) {
        write_syscall(self, out, event);
    } else if (event->kind == EVENT_LINE) {
        write_line(self, out, event);
    } else if (event->kind != EVENT_RETURN) {
        write_call(self, out, event);
        text_add(out, event->inlined ? "  inlined" : "");
    } else {
        text_add(out, "← ");
        write_name(self, out, event);
        write_outcome(self, out, event);
    }
    end_line(self, 1);
    write_stack(self, out, event);
}

static void show(struct view *view, const struct event *event)
{
    struct text_view *self = self_of(view);
    bool is_latency = event->kind == EVENT_MAP && event->answer->map->kind == MAP_LATENCY;
    if (event->kind == EVENT_THROTTLE || (event->kind == EVENT_MAP && !is_latency))
        return;
    if (is_latency && event->answer->interim)
        return show_interim(self, event);
    erase_interim(self);
    if (event_is_hit(event) || event->kind == EVENT_RETURN || event_is_of_kernel(event))
        show_call_or_return(self, event);
    else if (event->kind == EVENT_LOST)
        show_lost(self, event);
    else if (event->kind == EVENT_SAMPLE)
        show_sample(self, event);
    else if (is_latency && view_admit(view, event))
        latency_write(&view->output->pending, event->answer, event->is_go);
}

static void advance(struct view *view, uint64_t time)
{
    struct text_view *self = self_of(view);
    while (self->by_strand.count && self->ring.newer->time + HOLD_TIME <= time)
        show_as_open(self, self->ring.newer);
}

static void finish(struct view *view, const struct run_summary *summary)
{
    (void)summary;
    erase_interim(self_of(view));
    advance(view, UINT64_MAX);
}

static void close_view(struct view *view)
{
    struct text_view *self = self_of(view);
    while (self->by_strand.count)
        release(self, self->ring.newer);
    while (self->spare) {
        struct held *held = self->spare;
        self->spare = held->newer;
        text_free(&held->line);
        text_free(&held->stack);
        free(held);
    }
    table_free(&self->by_strand);
    free(self);
}

struct view *text_view_new(struct output *output)
{
    static const struct view_operations operations = {start, show, advance, finish, close_view};
    struct text_view *self = allocate_zeroed(1, sizeof *self);
    self->view = (struct view){.operations = &operations, .output = output, .room = UINT64_MAX};
    self->ring.older = self->ring.newer = &self->ring;
    if (output->colour) {
        self->dim = "\033[2m";
        self->bold = "\033[1m";
        self->red = "\033[31m";
        self->normal = "\033[0m";
    }
    return &self->view;
}
