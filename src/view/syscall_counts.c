/* Calls, errors and time for each system call: as strace's table, or as three maps in JSON. */
#include "base/clock.h"
#include "base/table.h"
#include "view/json.h"
#include "view/json_view.h"
#include "view/strace_line.h"
#include "view/values.h"

enum {
    CALLS,
    ERRORS,
    TIME,
    FIGURES
};

struct row {
    uint32_t abi, number;
    uint64_t figures[FIGURES];
};

struct counts_view {
    struct view view;
    struct view *json; /* takes the other records; NULL for text */
    struct table by_call;
    VEC(struct row *) rows;
    uint64_t start;
};

static struct counts_view *self_of(struct view *view)
{
    return (struct counts_view *)view;
}

static void start(struct view *view, const struct run_start *start)
{
    struct counts_view *self = self_of(view);
    self->start = start->time;
    if (self->json)
        self->json->operations->start(self->json, start);
}

static void show(struct view *view, const struct event *event)
{
    struct counts_view *self = self_of(view);
    if (event->kind != EVENT_SYSCALL)
        return self->json ? self->json->operations->event(self->json, event) : (void)0;
    const struct syscall call = event->syscall->call;
    /* A target must not be able to grow the table by making up numbers. */
    const uint32_t number = MIN(call.entry->number, SYSCALL_NUMBERS - 1);
    const uint64_t key = (uint64_t)call.entry->abi << 32 | number;
    if (!call.exit || !view_admit(view, event))
        return;
    struct row *row = table_get(&self->by_call, key);
    if (!row) {
        row = *vec_push(&self->rows, allocate_zeroed(1, sizeof *row));
        *row = (struct row){call.entry->abi, number, {0}};
        table_put(&self->by_call, key, row);
    }
    row->figures[CALLS]++;
    row->figures[ERRORS] += syscall_has_failed(call.exit);
    row->figures[TIME] += event->syscall->is_timed ? event->duration : 0;
}

static void advance(struct view *view, uint64_t time)
{
    (void)view;
    (void)time;
}

static int by_time(const void *left, const void *right)
{
    return COMPARE((*(struct row *const *)right)->figures[TIME], (*(struct row *const *)left)->figures[TIME]);
}

static void write_name(struct text *out, const struct row *row)
{
    if (row->number == SYSCALL_NUMBERS - 1)
        text_add(out, "others");
    else
        strace_name_write(out, row->abi, row->number);
    text_add(out, row->abi == ABI_I386 ? " (i386)" : "");
}

static void write_figures(struct text *out, const uint64_t *figures, uint64_t all_time)
{
    text_format(out, "%6.2f %11.6f %11lu %9lu ", 100.0 * (double)figures[TIME] / (double)MAX(all_time, 1),
                (double)figures[TIME] / (double)SECOND, figures[TIME] / MAX(figures[CALLS], 1) / MICROSECOND,
                figures[CALLS]);
    text_format(out, "%9.0lu ", figures[ERRORS]);
}

static void write_table(const struct counts_view *self, struct text *out, const struct run_summary *summary)
{
    static const char rule[] = "------ ----------- ----------- --------- --------- ----------------\n";
    uint64_t total[FIGURES] = {0};
    vec_each (row, &self->rows)
        for (int figure = 0; figure < FIGURES; figure++)
            total[figure] += (*row)->figures[figure];
    text_format(out, "%% time     seconds  usecs/call     calls    errors syscall\n%s", rule);
    vec_each (row, &self->rows) {
        write_figures(out, (*row)->figures, total[TIME]);
        write_name(out, *row);
        text_char(out, '\n');
    }
    text_add(out, rule);
    write_figures(out, total, total[TIME]);
    text_add(out, "total\n");
    if (summary->lost || summary->probes->watched < 1)
        text_format(out, "partial: %lu calls lost; watched for %.1f%% of the time\n", summary->lost,
                    100 * summary->probes->watched);
}

static void write_map(const struct counts_view *self, struct text *out, int figure,
                      const struct run_summary *summary)
{
    static const char *const names[] = {[CALLS] = "@calls", [ERRORS] = "@errors", [TIME] = "@ns"};
    json_begin_record(out, "map");
    json_number(out, "ts", monotonic_now() - self->start);
    text_add(out, ",\"final\":true");
    json_string(out, "name", names[figure]);
    json_string(out, "kind", figure == TIME ? "sum" : "count");
    text_add(out, ",\"entries\":[");
    vec_each (row, &self->rows) {
        text_add(out, row == self->rows.items ? "{\"key\":[\"" : ",{\"key\":[\"");
        write_name(out, *row);
        text_format(out, "\"],\"value\":%lu}", (*row)->figures[figure]);
    }
    text_add(out, "],\"watched\":");
    share_write_json(out, summary->probes->watched);
    text_add(out, summary->lost || summary->probes->watched < 1 ? ",\"partial\":true" : "");
    json_end_record(out);
}

static void finish(struct view *view, const struct run_summary *summary)
{
    struct counts_view *self = self_of(view);
    struct text *out = &view->output->pending;
    vec_sort(&self->rows, by_time);
    if (!self->json)
        return write_table(self, out, summary);
    for (int figure = 0; figure < FIGURES; figure++)
        write_map(self, out, figure, summary);
    json_write_summary(out, view->events = FIGURES, summary);
}

static void close_view(struct view *view)
{
    struct counts_view *self = self_of(view);
    if (self->json)
        self->json->operations->close(self->json);
    vec_each (row, &self->rows)
        free(*row);
    vec_free(&self->rows);
    table_free(&self->by_call);
    free(self);
}

struct view *syscall_counts_view_new(struct output *output)
{
    static const struct view_operations operations = {start, show, advance, finish, close_view};
    struct counts_view *self = allocate_zeroed(1, sizeof *self);
    self->view = (struct view){.operations = &operations, .output = output, .room = UINT64_MAX};
    return &self->view;
}

struct view *syscall_counts_json_view_new(struct output *output)
{
    struct view *view = syscall_counts_view_new(output);
    self_of(view)->json = json_view_new(output);
    return view;
}
