#include "view/digest/digest_view.h"

struct digest_view {
    struct view view;
    struct digest *digest;
};

static struct digest *digest_of(struct view *view)
{
    return ((struct digest_view *)view)->digest;
}

static void start(struct view *view, const struct run_start *start)
{
    digest_start(digest_of(view), start);
}

static void show(struct view *view, const struct event *event)
{
    digest_take(digest_of(view), event);
}

static void advance(struct view *view, uint64_t time)
{
    digest_advance(digest_of(view), time);
}

static void finish(struct view *view, const struct run_summary *summary)
{
    digest_finish(digest_of(view), summary);
}

static void close_view(struct view *view)
{
    free(view);
}

struct view *digest_view_new(struct digest *digest)
{
    static const struct view_operations operations = {start, show, advance, finish, close_view};
    struct digest_view *self = allocate_zeroed(1, sizeof *self);
    *self = (struct digest_view){{.operations = &operations, .room = UINT64_MAX}, digest};
    return &self->view;
}
