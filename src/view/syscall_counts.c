/* Calls, errors and time for each system call: as strace's table, or as three maps in JSON. */
#include "base/clock.h"
#include "base/table.h"
#include "view/json.h"
#include "view/json_view.h"
#include "view/strace_line.h"
#include "view/syscall_table.h"
#include "view/values.h"

struct counts_view {
    struct view view;
    struct view *json;    /* takes the other records; NULL for text */
    struct table by_call; /* the indices of rows, plus one */
    struct syscall_table table;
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

static void add_row(struct counts_view *self, uint64_t key, uint32_t abi, uint32_t number)
{
    CLEANUP(text_free) struct text name = {0};
    if (number == SYSCALL_NUMBERS - 1)
        text_add(&name, "others");
    else
        strace_name_write(&name, abi, number);
    text_add(&name, abi == ABI_I386 ? " (i386)" : "");
    syscall_table_add(&self->table, text_string(&name));
    table_put(&self->by_call, key, (void *)(uintptr_t)self->table.rows.count);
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
    if (!table_get(&self->by_call, key))
        add_row(self, key, call.entry->abi, number);
    struct syscall_row *row = &self->table.rows.items[(uintptr_t)table_get(&self->by_call, key) - 1];
    row->figures[SYSCALL_CALLS]++;
    row->figures[SYSCALL_ERRORS] += syscall_has_failed(call.exit);
    row->figures[SYSCALL_TIME] += event->syscall->is_timed ? event->duration : 0;
}

static void advance(struct view *view, uint64_t time)
{
    (void)view;
    (void)time;
}

static void write_map(const struct counts_view *self, struct text *out, int figure,
                      const struct run_summary *summary)
{
    json_begin_record(out, "map");
    json_number(out, "ts", monotonic_now() - self->start);
    text_add(out, ",\"final\":true");
    json_string(out, "name", syscall_figure_name(figure));
    json_string(out, "kind", figure == SYSCALL_TIME ? "sum" : "count");
    text_add(out, ",\"entries\":[");
    vec_each (row, &self->table.rows)
        text_format(out, "%s{\"key\":[\"%s\"],\"value\":%lu}", row == self->table.rows.items ? "" : ",",
                    row->name, row->figures[figure]);
    text_add(out, "],\"watched\":");
    share_write_json(out, summary->probes->watched);
    text_add(out, summary->lost || summary->probes->watched < 1 ? ",\"partial\":true" : "");
    json_end_record(out);
}

static void finish(struct view *view, const struct run_summary *summary)
{
    struct counts_view *self = self_of(view);
    struct text *out = &view->output->pending;
    syscall_table_sort(&self->table);
    if (!self->json)
        return syscall_table_write(out, &self->table, summary);
    for (int figure = 0; figure < SYSCALL_FIGURES; figure++)
        write_map(self, out, figure, summary);
    json_write_summary(out, view->events = SYSCALL_FIGURES, summary);
}

static void close_view(struct view *view)
{
    struct counts_view *self = self_of(view);
    if (self->json)
        self->json->operations->close(self->json);
    syscall_table_free(&self->table);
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
