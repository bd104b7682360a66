/* A profile as a table: at the end, and on a terminal also while it grows. */
#include "base/clock.h"
#include "view/live.h"
#include "view/profile_table.h"
#include "view/view.h"

#define REDRAW_PERIOD (250 * MILLISECOND)

struct profile_view {
    struct view view;
    struct profile_style style;
    struct stack_tree tree;
    uint64_t lost, drawn_amount, next_drawing;
    bool was_throttled, is_live;
};

static struct profile_view *self_of(struct view *view)
{
    return (struct profile_view *)view;
}

static void start(struct view *view, const struct run_start *start)
{
    self_of(view)->style = start->profile;
}

static void show(struct view *view, const struct event *event)
{
    struct profile_view *self = self_of(view);
    if (event->kind == EVENT_STACK && view_admit(view, event))
        stack_tree_add_weight(&self->tree, event->stack, event->weight);
    self->lost += event->kind == EVENT_LOST ? event->lost : 0;
    self->was_throttled |= event->kind == EVENT_THROTTLE;
}

/* A large tree takes long to rank, so drawing is kept to a tenth of the time. */
static void advance(struct view *view, uint64_t time)
{
    struct profile_view *self = self_of(view);
    const uint64_t before = monotonic_now();
    (void)time;
    if (!view->output->can_redraw || view->output->pending.length ||
        self->tree.amount == self->drawn_amount || before < self->next_drawing)
        return;
    CLEANUP(text_free) struct text picture = {0};
    if (self->lost || self->was_throttled)
        text_format(&picture, "partial: %lu lost%s\n", self->lost, self->was_throttled ? "; in bursts" : "");
    profile_table_write(&picture, &self->tree, self->style.off_cpu, self->style.top);
    live_draw(view->output, text_string(&picture));
    const uint64_t taken = monotonic_now() - before;
    self->next_drawing = before + MAX(REDRAW_PERIOD, 10 * taken);
    self->drawn_amount = self->tree.amount;
    self->is_live = true;
}

static void finish(struct view *view, const struct run_summary *summary)
{
    struct profile_view *self = self_of(view);
    struct text *out = &view->output->pending;
    if (self->is_live)
        live_erase(view->output);
    profile_table_write(out, &self->tree, self->style.off_cpu, self->style.top);
    if (summary->lost || self->was_throttled)
        text_format(out, "partial: %lu lost; watched for %.1f%% of the time\n", summary->lost,
                    100 * summary->probes->watched);
}

static void close_view(struct view *view)
{
    stack_tree_free(&self_of(view)->tree);
    free(view);
}

struct view *profile_view_new(struct output *output)
{
    static const struct view_operations operations = {start, show, advance, finish, close_view};
    struct profile_view *self = allocate_zeroed(1, sizeof *self);
    self->view = (struct view){.operations = &operations, .output = output, .room = UINT64_MAX};
    return &self->view;
}
