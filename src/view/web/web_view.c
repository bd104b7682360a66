#include "view/web/web_view.h"

#include "base/clock.h"
#include "view/digest/parts.h"
#include "view/web/metrics.h"
#include "view/web/page.h"
#include "view/web/state.h"

enum {
    /* However many browsers ask, and however large the run, each document takes at most one part in this many
     * of the time. */
    REST_FOR_WORK = 10
};

#define SNAPSHOT_PERIOD (500 * MILLISECOND)
#define LEAST_REST (50 * MILLISECOND)

struct web_view {
    struct view view, *inner;
    struct web_server *server;
    struct digest *digest;
    struct metrics *metrics;
    uint64_t rests_until[WEB_DOCUMENTS];
};

/* The inner view decides what counts towards the limit of -n. */
static struct web_view *enter(struct view *view)
{
    struct web_view *self = (struct web_view *)view;
    self->inner->room = view->room;
    self->inner->quiet = view->quiet;
    return self;
}

static void leave(struct web_view *self)
{
    self->view.room = self->inner->room;
    self->view.events = self->inner->events;
}

static void publish(struct web_view *self, enum web_document document, bool is_final)
{
    const uint64_t began = monotonic_now();
    struct text text = {0};
    if (document == WEB_STATE)
        state_write(&text, self->digest, NULL);
    else
        metrics_write(self->metrics, &text, self->digest);
    web_server_publish(self->server, document, &text, is_final);
    self->rests_until[document] = began + MAX(LEAST_REST, REST_FOR_WORK * (monotonic_now() - began));
}

static void start(struct view *view, const struct run_start *start)
{
    struct web_view *self = enter(view);
    CLEANUP(text_free) struct text page = {0};
    struct error error;
    self->inner->operations->start(self->inner, start);
    leave(self);
    digest_start(self->digest, start);
    page_write(&page, NULL);
    if (!web_server_start(self->server, &page, &error))
        return say_error(&error);
    say("serving %s", web_server_url(self->server));
    if (web_server_is_exposed(self->server))
        say("other machines can reach that port, and nothing on it is encrypted; loopback and `ssh -L` are "
            "safer");
}

static void show(struct view *view, const struct event *event)
{
    struct web_view *self = enter(view);
    digest_take(self->digest, event);
    self->inner->operations->event(self->inner, event);
    leave(self);
}

static void advance(struct view *view, uint64_t time)
{
    struct web_view *self = enter(view);
    self->inner->operations->advance(self->inner, time);
    leave(self);
    digest_advance(self->digest, time);
    for (int document = 0; document < WEB_DOCUMENTS; document++)
        if (web_server_wants(self->server, document) && monotonic_now() >= self->rests_until[document])
            publish(self, document, false);
}

static void finish(struct view *view, const struct run_summary *summary)
{
    struct web_view *self = enter(view);
    self->inner->operations->finish(self->inner, summary);
    leave(self);
    digest_finish(self->digest, summary);
    for (int document = 0; document < WEB_DOCUMENTS; document++)
        publish(self, document, true);
}

static void close_view(struct view *view)
{
    struct web_view *self = enter(view);
    self->inner->operations->close(self->inner);
    metrics_free(self->metrics);
    digest_free(self->digest);
    free(self);
}

struct view *web_view_new(struct view *inner, struct web_server *server, uint32_t series_limit)
{
    static const struct view_operations operations = {start, show, advance, finish, close_view};
    const uint64_t period =
        inner->snapshot_period ? MIN(inner->snapshot_period, SNAPSHOT_PERIOD) : SNAPSHOT_PERIOD;
    struct web_view *self = allocate_zeroed(1, sizeof *self);
    *self = (struct web_view){{&operations, inner->output, inner->room, .snapshot_period = period},
                              inner,
                              server,
                              digest_new(DIGEST_LIVE),
                              .metrics = metrics_new(series_limit)};
    return &self->view;
}

void web_view_note_gap(struct view *view, const char *sentence)
{
    digest_note_gap(((struct web_view *)view)->digest, "%s", sentence);
}
