#include "view/totals_view.h"

#include "event/ledger.h"

struct totals_view {
    struct view view, *inner;
    struct ledger ledger;
    uint64_t latest;
    bool merges, ends_with_snapshot;
};

static struct totals_view *self_of(struct view *view)
{
    return (struct totals_view *)view;
}

static void start(struct view *view, const struct run_start *start)
{
    struct totals_view *self = self_of(view);
    self->merges = start->source_count && start->sources->name;
    self->inner->operations->start(self->inner, start);
}

static void show(struct view *view, const struct event *event)
{
    struct totals_view *self = self_of(view);
    self->latest = MAX(self->latest, event->time);
    if (event->kind == EVENT_SOURCE_ENDED)
        return ledger_settle(&self->ledger, event->source_index);
    if (event->kind == EVENT_MAP) {
        self->ends_with_snapshot = event->answer->interim;
        if (self->merges || event->answer->interim || self->ledger.accounts.count)
            ledger_take(&self->ledger, event, NULL);
        if (self->merges)
            return;
    }
    self->inner->operations->event(self->inner, event);
}

static void advance(struct view *view, uint64_t time)
{
    self_of(view)->inner->operations->advance(self_of(view)->inner, time);
}

static void finish(struct view *view, const struct run_summary *summary)
{
    struct totals_view *self = self_of(view);
    advance(view, UINT64_MAX / 2);
    for (size_t i = 0; (self->merges || self->ends_with_snapshot) && i < self->ledger.accounts.count; i++) {
        CLEANUP(arena_free) struct arena arena = {0};
        const struct answer total = ledger_total(&self->ledger, i, &arena);
        if (total.lacks_keys)
            say("%s has too many keys to add up, so some are left out", total.map->name);
        if (total.map->is_irregular)
            say("%s has other buckets in some runs than in others, so its buckets overlap", total.map->name);
        self->inner->operations->event(
            self->inner, &(struct event){EVENT_MAP, .time = self->latest, .answer = &total,
                                         .source = self->merges ? ALL_SOURCES : NULL, .at_exit = true});
        output_drain(view->output, -1, -1);
    }
    if (self->ledger.refused)
        say("there are too many maps to add up, so some are left out");
    self->inner->operations->finish(self->inner, summary);
}

static void close_view(struct view *view)
{
    self_of(view)->inner->operations->close(self_of(view)->inner);
    ledger_free(&self_of(view)->ledger);
    free(view);
}

struct view *totals_view_new(struct view *inner)
{
    static const struct view_operations operations = {start, show, advance, finish, close_view};
    struct totals_view *self = allocate_zeroed(1, sizeof *self);
    *self = (struct totals_view){{&operations, inner->output, .room = UINT64_MAX}, .inner = inner};
    return &self->view;
}
