#include "view/export/flame_chart.h"

#include "event/stack_tree.h"

enum {
    MOST_HELD_BYTES = 8 * 1024 * 1024,
    BYTES_PER_THREAD = 160,
};

struct charted {
    struct track track;
    uint64_t end;       /* of its last stack */
    VEC(uint64_t) open; /* the hashes of that stack's names, outermost first */
};

static void close_down_to(struct flame_chart *self, struct charted *thread, size_t depth)
{
    for (; thread->open.count > depth; thread->open.count--) {
        timeline_begin(self->timeline, 'E', NULL, NULL, thread->track, thread->end);
        timeline_end(self->timeline, NULL);
    }
}

static struct charted *thread_of(struct flame_chart *self, const struct event *event)
{
    const struct track track = timeline_track(self->timeline, event);
    struct charted *thread = table_get(&self->by_track, track_key(track));
    if (!thread) {
        thread = allocate_zeroed(1, sizeof *thread);
        thread->track = track;
        table_put(&self->by_track, track_key(track), thread);
        self->bytes += BYTES_PER_THREAD;
    }
    return thread;
}

void flame_chart_add(struct flame_chart *self, const struct event *event)
{
    if (self->bytes > MOST_HELD_BYTES)
        flame_chart_finish(self);
    struct charted *thread = thread_of(self, event);
    const uint64_t period = event->weight.period, length = event->weight.amount * MAX(period, 1);
    /* A stack stands for the time that led up to it. Samples jitter, so a small gap between two is none. */
    uint64_t start = MAX(event->time - MIN(event->time, length), thread->end);
    if (thread->open.count && start - thread->end < period / 2)
        start = thread->end;
    else
        close_down_to(self, thread, 0);

    const struct call_stack *stack = event->stack;
    const size_t count = stack->frames.count + (stack->cut || !stack->frames.count),
                 capacity = thread->open.capacity;
    for (size_t depth = 0; depth < count; depth++) {
        const size_t index = count - 1 - depth;
        const struct call_frame frame = index < stack->frames.count
                                            ? stack->frames.items[index]
                                            : (struct call_frame){.function = STACK_TREE_CUT};
        const uint64_t hash = hash_string(frame.function) + frame.in_kernel;
        if (depth < thread->open.count && thread->open.items[depth] == hash)
            continue;
        close_down_to(self, thread, depth);
        vec_push(&thread->open, hash);
        timeline_begin(self->timeline, 'B',
                       frame.in_kernel ? "kernel"
                       : period        ? "cpu"
                                       : "off-cpu",
                       frame.function, thread->track, start);
        timeline_end(self->timeline, NULL);
    }
    close_down_to(self, thread, count);
    thread->end = MAX(start, event->time);
    self->bytes += (thread->open.capacity - capacity) * sizeof(uint64_t);
}

void flame_chart_finish(struct flame_chart *self)
{
    struct charted *thread;
    for (size_t cursor = 0; (thread = table_next(&self->by_track, &cursor));)
        close_down_to(self, thread, 0);
    flame_chart_free(self);
}

void flame_chart_free(struct flame_chart *self)
{
    struct charted *thread;
    for (size_t cursor = 0; (thread = table_next(&self->by_track, &cursor));) {
        vec_free(&thread->open);
        free(thread);
    }
    table_free(&self->by_track);
    self->bytes = 0;
}
