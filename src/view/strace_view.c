/* A run of system calls, as strace prints one. */
#include "view/strace_line.h"

struct strace_view {
    struct view view;
    struct strace_margin margin;
};

static void start(struct view *view, const struct run_start *start)
{
    ((struct strace_view *)view)->margin =
        (struct strace_margin){start->style, (int64_t)(start->wall_time - start->time),
                               start->target_count ? (uint32_t)start->targets->pid : 0,
                               .names_threads = start->target_count > 1 || start->open_ended};
}

static void show(struct view *view, const struct event *event)
{
    struct strace_margin *margin = &((struct strace_view *)view)->margin;
    struct text *out = &view->output->pending;
    const bool is_notice = event->kind == EVENT_LOST || event->kind == EVENT_THROTTLE;
    if (!is_notice && (!event_is_of_kernel(event) || !view_admit(view, event)))
        return;
    source_label_write(out, event);
    if (is_notice)
        return strace_notice_write(out, event);
    const bool resumes = event->syscall && event->syscall->was_pending;
    strace_margin_begin(margin, out, event->time + (resumes ? event->duration : 0), event->tid, event->goid);
    strace_line_write(out, event, true);
    strace_margin_end(margin, out, syscall_outcome_of(event).is_timed ? &event->duration : NULL);
    if (!event->stack || resumes)
        return;
    vec_each (frame, &event->stack->frames)
        strace_frame_write(out, frame);
    text_add(out, event->stack->cut ? " > ... (the rest could not be read)\n" : "");
}

static void advance(struct view *view, uint64_t time)
{
    (void)view;
    (void)time;
}

static void finish(struct view *view, const struct run_summary *summary)
{
    (void)view;
    (void)summary;
}

static void close_view(struct view *view)
{
    free(view);
}

struct view *strace_view_new(struct output *output)
{
    static const struct view_operations operations = {start, show, advance, finish, close_view};
    struct strace_view *self = allocate_zeroed(1, sizeof *self);
    self->view = (struct view){.operations = &operations, .output = output, .room = UINT64_MAX};
    return &self->view;
}
