#include "view/export/flame_chart.h"

#include "event/stack_tree.h"

enum {
    MOST_HELD_BYTES = 16 * 1024 * 1024,
    MOST_THREADS = 32 * 1024,
    /* With room in the tables, and the first block of an arena. */
    BYTES_PER_TREE = 8 * 1024,
    BYTES_PER_NODE = 256,
};

struct charted {
    struct track track;
    uint64_t drawn_until;
    uint64_t time; /* of the stacks in `tree` */
    bool is_cpu;
    struct stack_tree tree;
};

static size_t size_of(const struct stack_tree *tree)
{
    return tree->nodes.count ? BYTES_PER_TREE + tree->nodes.count * BYTES_PER_NODE + tree->name_bytes : 0;
}

static void draw(struct flame_chart *self, struct charted *thread)
{
    struct stack_tree *tree = &thread->tree;
    struct stack_node *nodes = tree->nodes.items;
    if (!tree->nodes.count)
        return;
    for (size_t i = tree->nodes.count; --i;)
        nodes[nodes[i].parent].nanoseconds += nodes[i].nanoseconds;
    /* Where each node's next child begins. */
    uint64_t *next = allocate_zeroed(tree->nodes.count, sizeof *next);
    next[0] = MAX(thread->time - MIN(thread->time, tree->nanoseconds), thread->drawn_until);
    for (size_t i = 1; i < tree->nodes.count; i++) {
        const struct call_frame *frame = &tree->frames.items[nodes[i].frame];
        const char *category = thread->is_cpu ? "cpu" : "off-cpu";
        next[i] = next[nodes[i].parent];
        next[nodes[i].parent] += nodes[i].nanoseconds;
        timeline_slice(self->timeline, frame->in_kernel ? "kernel" : category, frame->function, thread->track,
                       next[i], nodes[i].nanoseconds, NULL);
    }
    thread->drawn_until = next[0];
    free(next);
    self->bytes -= size_of(tree);
    stack_tree_free(tree);
}

static struct charted *thread_of(struct flame_chart *self, const struct event *event)
{
    const struct track track = timeline_track(self->timeline, event);
    struct charted *thread = table_get(&self->by_track, track_key(track));
    if (!thread) {
        thread = allocate_zeroed(1, sizeof *thread);
        *thread = (struct charted){.track = track, .drawn_until = self->timeline->start};
        table_put(&self->by_track, track_key(track), thread);
    }
    return thread;
}

void flame_chart_add(struct flame_chart *self, const struct event *event)
{
    if (self->bytes > MOST_HELD_BYTES || self->by_track.count > MOST_THREADS)
        flame_chart_finish(self);
    if (self->by_track.count > MOST_THREADS)
        flame_chart_free(self);
    struct charted *thread = thread_of(self, event);
    if (thread->time != event->time)
        draw(self, thread);
    thread->time = event->time;
    thread->is_cpu = event->weight.period;

    self->names.frames.count = 0;
    self->names.cut = event->stack->cut;
    vec_each (frame, &event->stack->frames)
        vec_push(&self->names.frames, (struct call_frame){frame->function, .in_kernel = frame->in_kernel});
    self->bytes -= size_of(&thread->tree);
    stack_tree_add_weight(&thread->tree, &self->names, event->weight);
    self->bytes += size_of(&thread->tree);
}

void flame_chart_finish(struct flame_chart *self)
{
    struct charted *thread;
    for (size_t cursor = 0; (thread = table_next(&self->by_track, &cursor));)
        draw(self, thread);
}

void flame_chart_free(struct flame_chart *self)
{
    struct charted *thread;
    for (size_t cursor = 0; (thread = table_next(&self->by_track, &cursor));) {
        stack_tree_free(&thread->tree);
        free(thread);
    }
    table_free(&self->by_track);
    vec_free(&self->names.frames);
    self->bytes = 0;
}
