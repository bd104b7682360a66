#include "view/totals_view.h"

#include "base/clock.h"
#include "event/ledger.h"

enum {
    REST_FOR_WORK = 10
};

/* What the sources have printed of one map since it was last shown. */
struct round {
    struct ledger printed;
    struct table sources; /* by index */
    uint64_t top, divisor;
    bool is_left_over; /* some source has not emptied it at its end */
};

struct totals_view {
    struct view view, *inner;
    struct ledger ledger;
    VEC(struct round) rounds; /* by account */
    uint64_t latest, snapshot_due;
    size_t source_count; /* that have not ended */
    bool is_live, merges, ends_with_snapshot, has_shown_a_round;
};

static struct totals_view *self_of(struct view *view)
{
    return (struct totals_view *)view;
}

static void start(struct view *view, const struct run_start *start)
{
    struct totals_view *self = self_of(view);
    self->merges = start->source_count && start->sources->name;
    self->source_count = start->source_count;
    self->inner->operations->start(self->inner, start);
}

static void give(struct totals_view *self, const struct answer *answer, bool at_exit)
{
    self->view.events += !answer->interim;
    self->inner->operations->event(
        self->inner, &(struct event){EVENT_MAP, .time = self->latest, .answer = answer,
                                     .source = self->merges ? ALL_SOURCES : NULL, .at_exit = at_exit});
}

static void empty_round(struct round *round)
{
    ledger_free(&round->printed);
    table_free(&round->sources);
    *round = (struct round){.is_left_over = round->is_left_over};
}

static void show_round(struct totals_view *self, struct round *round)
{
    CLEANUP(arena_free) struct arena arena = {0};
    if (!round->sources.count)
        return;
    struct answer sum = ledger_total(&round->printed, 0, &arena);
    sum.top = round->top;
    sum.divisor = round->divisor;
    give(self, &sum, false);
    self->has_shown_a_round = true;
    empty_round(round);
}

static void join_round(struct totals_view *self, size_t account, const struct event *event)
{
    while (self->rounds.count <= account)
        vec_push(&self->rounds, (struct round){0});
    struct round *round = &self->rounds.items[account];
    round->is_left_over |= event->at_exit && event->answer->count;
    if (event->at_exit || event->answer->interim)
        return;
    if (table_get(&round->sources, event->source_index))
        show_round(self, round);
    table_put(&round->sources, event->source_index, round);
    ledger_take(&round->printed, event, NULL);
    round->top = event->answer->top;
    round->divisor = event->answer->divisor;
    if (round->sources.count >= self->source_count)
        show_round(self, round);
}

static void take_map(struct totals_view *self, const struct event *event)
{
    self->ends_with_snapshot = event->answer->interim;
    if (!self->merges && !event->answer->interim && !self->ledger.accounts.count)
        return;
    const size_t account = ledger_take(&self->ledger, event, NULL);
    if (self->is_live && account < self->ledger.accounts.count)
        join_round(self, account, event);
}

static void show(struct view *view, const struct event *event)
{
    struct totals_view *self = self_of(view);
    self->latest = MAX(self->latest, event->time);
    self->source_count += event->kind == EVENT_SOURCE;
    if (event->kind == EVENT_SOURCE_ENDED) {
        self->source_count -= self->source_count > 0;
        return ledger_settle(&self->ledger, event->source_index);
    }
    if (event->kind == EVENT_MAP)
        take_map(self, event);
    if (event->kind != EVENT_MAP || !self->merges)
        self->inner->operations->event(self->inner, event);
}

static void give_snapshots(struct totals_view *self)
{
    const uint64_t period = self->inner->snapshot_period ? self->inner->snapshot_period : SECOND,
                   now = monotonic_now();
    if (now < self->snapshot_due || output_is_full(self->view.output))
        return;
    for (size_t i = 0; i < self->ledger.accounts.count; i++) {
        CLEANUP(arena_free) struct arena arena = {0};
        struct answer total = ledger_total(&self->ledger, i, &arena);
        total.interim = true;
        give(self, &total, false);
    }
    self->snapshot_due = now + MAX(period, REST_FOR_WORK * (monotonic_now() - now));
}

static void advance(struct view *view, uint64_t time)
{
    struct totals_view *self = self_of(view);
    self->inner->operations->advance(self->inner, time);
    if (self->is_live && (self->inner->snapshot_period || view->output->can_redraw))
        give_snapshots(self);
}

/* As on one machine, a map that every script has emptied by its end is not shown again. A saved run gets it
 * all the same. */
static bool is_wanted(const struct totals_view *self, size_t account, const struct run_summary *summary)
{
    return !self->is_live || self->inner->takes_any_record || summary->gap_count ||
           self->rounds.items[account].is_left_over || ledger_kind(&self->ledger, account) == MAP_LATENCY;
}

/* In text, a total would pass for one more round. */
static void give_total(struct totals_view *self, const struct answer *total)
{
    if (self->has_shown_a_round && !self->inner->takes_any_record) {
        output_flush(self->view.output);
        say("%s, added up over the whole run:", total->map->name);
    }
    give(self, total, true);
}

static void finish(struct view *view, const struct run_summary *summary)
{
    struct totals_view *self = self_of(view);
    self->inner->operations->advance(self->inner, UINT64_MAX / 2);
    vec_each (round, &self->rounds)
        show_round(self, round);
    for (size_t i = 0; (self->merges || self->ends_with_snapshot) && i < self->ledger.accounts.count; i++) {
        CLEANUP(arena_free) struct arena arena = {0};
        const struct answer total = ledger_total(&self->ledger, i, &arena);
        if (total.lacks_keys)
            say("%s has too many keys to add up, so some are left out", total.map->name);
        if (total.map->is_irregular)
            say("%s has other buckets in some runs than in others, so its buckets overlap", total.map->name);
        if (is_wanted(self, i, summary))
            give_total(self, &total);
        output_flush(view->output);
    }
    if (self->ledger.refused)
        say("there are too many maps to add up, so some are left out");
    self->inner->operations->finish(self->inner, summary);
}

static void close_view(struct view *view)
{
    struct totals_view *self = self_of(view);
    self->inner->operations->close(self->inner);
    vec_each (round, &self->rounds)
        empty_round(round);
    vec_free(&self->rounds);
    ledger_free(&self->ledger);
    free(self);
}

struct view *totals_view_new(struct view *inner, bool is_live)
{
    static const struct view_operations operations = {start, show, advance, finish, close_view};
    struct totals_view *self = allocate_zeroed(1, sizeof *self);
    *self = (struct totals_view){
        {&operations, inner->output, .room = UINT64_MAX, .takes_any_record = inner->takes_any_record},
        inner,
        .is_live = is_live};
    return &self->view;
}
