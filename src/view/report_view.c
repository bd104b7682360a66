#include "view/report_view.h"

#include "base/escape.h"
#include "base/match.h"
#include "event/saved_run.h"
#include "view/profile_table.h"
#include "view/script_map.h"
#include "view/strace_line.h"
#include "view/syscall_table.h"

struct report_view {
    struct view view;
    struct view *calls, *kernel, *runs; /* the trees of `trace`, strace's lines, and the tables of `bench` */
    struct stack_tree on_cpu, off_cpu;
    struct syscall_table counts;
    uint32_t top;
    bool has_trees, has_runs;
    uint32_t open_line; /* one more than the source whose print did not end its line */
};

static struct report_view *self_of(struct view *view)
{
    return (struct report_view *)view;
}

static void start(struct view *view, const struct run_start *start)
{
    struct report_view *self = self_of(view);
    for (size_t i = 0; i < start->source_count; i++)
        self->has_trees |= !is_one_of(start_record_command(start->sources[i].start), "syscalls flight") &&
                           !member(start->sources[i].start, "dump");
    self->calls->operations->start(self->calls, start);
    self->kernel->operations->start(self->kernel, start);
    self->runs->operations->start(self->runs, start);
}

/* It is one text now, in which the script's own escapes cannot be told from the target's. */
static void write_line_of_print(struct text *out, const char *bytes, size_t length, bool escapes)
{
    CLEANUP(text_free) struct text piece = {0};
    if (!escapes)
        return text_append(out, bytes, length);
    for (size_t i = 0; i <= length; i++) {
        if (i < length && bytes[i] != '\t' && bytes[i] != '\n') {
            text_append(&piece, bytes[i] ? bytes + i : "\\x00", bytes[i] ? 1 : 4);
            continue;
        }
        escape_plain(out, text_string(&piece));
        text_append(out, bytes + i, i < length);
        piece.length = 0;
    }
}

static void end_open_line(struct report_view *self)
{
    text_add(&self->view.output->pending, self->open_line ? "\n" : "");
    self->open_line = 0;
}

static void show_print(struct report_view *self, const struct event *event)
{
    struct text *out = &self->view.output->pending;
    const char *text = (const char *)event->values->bytes, *end = text + event->values->size;
    while (text < end) {
        const char *newline = memchr(text, '\n', (size_t)(end - text)), *next = newline ? newline + 1 : end;
        if (self->open_line != event->source_index + 1) {
            end_open_line(self);
            source_label_write(out, event);
        }
        write_line_of_print(out, text, (size_t)(next - text), self->view.output->is_terminal);
        self->open_line = newline ? 0 : event->source_index + 1;
        text = next;
    }
}

static void show_map(struct report_view *self, const struct event *event)
{
    struct output *output = self->view.output;
    if (event->answer->map->kind == MAP_LATENCY && !(event->answer->interim && event->saved))
        self->calls->operations->event(self->calls, event);
    else if (!event->answer->interim &&
             (self->has_trees || !syscall_table_take(&self->counts, event->answer)))
        script_map_write(&output->pending, event->answer, (struct spelling){true, event->is_go});
}

static void show(struct view *view, const struct event *event)
{
    struct report_view *self = self_of(view);
    if (event->kind == EVENT_PRINTF)
        return show_print(self, event);
    end_open_line(self);
    self->has_runs |= event->run != 0;
    struct view *inner = event->run                                         ? self->runs
                         : self->has_trees && event->kind != EVENT_THROTTLE ? self->calls
                                                                            : self->kernel;
    if (event->kind == EVENT_MAP)
        show_map(self, event);
    else if (event->kind == EVENT_STACK)
        stack_tree_add_weight(event->weight.period ? &self->on_cpu : &self->off_cpu, event->stack,
                              event->weight);
    else
        inner->operations->event(inner, event);
}

static void advance(struct view *view, uint64_t time)
{
    self_of(view)->calls->operations->advance(self_of(view)->calls, time);
}

static void finish(struct view *view, const struct run_summary *summary)
{
    struct report_view *self = self_of(view);
    end_open_line(self);
    self->calls->operations->finish(self->calls, summary);
    if (self->has_runs)
        self->runs->operations->finish(self->runs, summary);
    syscall_table_sort(&self->counts);
    if (self->counts.rows.count)
        syscall_table_write(&view->output->pending, &self->counts, summary);
    if (self->on_cpu.amount)
        profile_table_write(&view->output->pending, &self->on_cpu, false, self->top);
    if (self->off_cpu.amount)
        profile_table_write(&view->output->pending, &self->off_cpu, true, self->top);
}

static void close_view(struct view *view)
{
    struct report_view *self = self_of(view);
    self->calls->operations->close(self->calls);
    self->kernel->operations->close(self->kernel);
    self->runs->operations->close(self->runs);
    syscall_table_free(&self->counts);
    stack_tree_free(&self->on_cpu);
    stack_tree_free(&self->off_cpu);
    free(self);
}

struct view *report_view_new(struct output *output, uint32_t top)
{
    static const struct view_operations operations = {start, show, advance, finish, close_view};
    struct report_view *self = allocate_zeroed(1, sizeof *self);
    *self = (struct report_view){{&operations, output, .room = UINT64_MAX},
                                 text_view_new(output),
                                 strace_view_new(output),
                                 bench_view_new(output),
                                 .top = top};
    return &self->view;
}
