#include "run/playback.h"

#include "base/match.h"
#include "event/replay.h"

struct track {
    struct saved_run *run;
    struct replay replay;
    struct event next;
    uint64_t due, lost, unknown;
    bool has_summary;
};

struct playback {
    struct view *view;
    uint64_t wall_time; /* of the earliest start */
    uint64_t moved;     /* runs whose ids were */
    VEC(struct run_source) sources;
    VEC(struct track *) heap; /* the one whose event is due first is at the top */
    struct outcome *outcome;
    bool merges;
};

static void deliver(struct playback *playback, const struct event *event)
{
    struct view *view = playback->view;
    view->operations->event(view, event);
    if (view->output && output_is_full(view->output))
        output_drain(view->output, -1, -1);
}

static const char *plural(uint64_t count)
{
    return count == 1 ? "" : "s";
}

static void end_track(struct playback *playback, struct track *track)
{
    struct saved_run *run = track->run;
    if (track->unknown)
        outcome_note_gap(playback->outcome, "%s: left out %lu record%s that this glim cannot show", run->name,
                         track->unknown, plural(track->unknown));
    if (run->damaged > !track->has_summary)
        outcome_note_gap(playback->outcome, "%s: skipped %lu damaged line%s", run->name, run->damaged,
                         plural(run->damaged));
    if (!track->has_summary) {
        outcome_add(playback->outcome, NULL, track->lost);
        outcome_note_gap(playback->outcome,
                         "%s has no summary: the run was cut off, and is shown as far as it goes", run->name);
    }
    deliver(playback, &(struct event){EVENT_SOURCE_ENDED, .source_index = track->replay.source_index});
    saved_run_shrink(run);
    replay_free(&track->replay);
}

static uint64_t offset_of(const struct playback *playback, const struct value *start)
{
    return MAX(start_record_time(start), playback->wall_time) - playback->wall_time;
}

/* Files can be joined with cat. What follows a second start is a run of its own, to be added to the first. */
static void restart(struct playback *playback, struct track *track, const struct value *start)
{
    struct error error;
    if (!start_record_check(start, track->run->name, &error))
        outcome_note_gap(playback->outcome, "%s", error.text);
    if (!track->has_summary)
        outcome_note_gap(playback->outcome, "%s holds a run that was cut off, and then another",
                         track->run->name);
    deliver(playback, &(struct event){EVENT_SOURCE_ENDED, .source_index = track->replay.source_index});
    track->replay.offset = offset_of(playback, start);
    track->replay.first_id = ++playback->moved * REPLAY_ID_SPACING;
    track->has_summary = false;
    track->lost = 0;
}

/* False at the end. Merged maps are only added up, so they need not wait for their turn, which would hold a
 * large record for each run. */
static bool read_next(struct playback *playback, struct track *track)
{
    for (const struct value *record; (record = saved_run_next(track->run));) {
        const char *kind = member_text(record, "event");
        if (same(kind, "summary")) {
            outcome_add(playback->outcome, record, track->lost);
            track->has_summary = true;
        } else if (same(kind, "start")) {
            restart(playback, track, record);
        } else if (!replay_event(&track->replay, record, &track->next) ||
                   (track->next.kind == EVENT_OTHER && !playback->view->takes_any_record)) {
            track->unknown++;
        } else if (track->next.kind == EVENT_MAP && playback->merges) {
            deliver(playback, &track->next);
        } else {
            track->lost += track->next.lost;
            track->due = track->next.time;
            return true;
        }
    }
    end_track(playback, track);
    return false;
}

static bool is_before(const struct track *a, const struct track *b)
{
    return a->due != b->due ? a->due < b->due : a < b;
}

static void sink(struct playback *playback, size_t at)
{
    struct track **heap = playback->heap.items;
    for (size_t child; (child = 2 * at + 1) < playback->heap.count; at = child) {
        child += child + 1 < playback->heap.count && is_before(heap[child + 1], heap[child]);
        if (!is_before(heap[child], heap[at]))
            break;
        struct track *parent = heap[at];
        heap[at] = heap[child];
        heap[child] = parent;
    }
}

static void play(struct playback *playback, struct track *tracks, size_t count)
{
    struct view *view = playback->view;
    for (size_t i = 0; i < count; i++)
        if (read_next(playback, &tracks[i]))
            vec_push(&playback->heap, &tracks[i]);
    for (size_t i = playback->heap.count; i--;)
        sink(playback, i);
    while (playback->heap.count && !(view->output && view->output->failure)) {
        struct track *track = playback->heap.items[0];
        view->operations->advance(view, track->due);
        deliver(playback, &track->next);
        if (!read_next(playback, track))
            playback->heap.items[0] = playback->heap.items[--playback->heap.count];
        sink(playback, 0);
    }
}

static const char *host_of(const struct saved_run *run)
{
    const char *own = member_text(run->start, "source"),
               *host = member_text(member(run->start, "host"), "name");
    return *own ? own : *host ? host : run->name;
}

static void add_track(struct playback *playback, struct track *track)
{
    const struct value *start = track->run->start, *merged = member_parts(start, "sources");
    const char *name = playback->merges ? host_of(track->run) : NULL;
    bool shares_name = merged && playback->sources.count;
    vec_each (earlier, &playback->sources)
        shares_name |= same(earlier->name, name);
    track->replay.source = name;
    track->replay.offset = offset_of(playback, start);
    track->replay.first_id = shares_name ? ++playback->moved * REPLAY_ID_SPACING : 0;
    track->replay.has_returns = !start_record_has_option(merged ? merged : start, "--entry");
    if (!merged)
        vec_push(&playback->sources, (struct run_source){name, start, track->replay.offset});
    for (; merged; merged = merged->next)
        vec_push(&playback->sources,
                 (struct run_source){member_text(merged, "source"), merged, offset_of(playback, merged)});
    const struct value *dump = member(start, "dump");
    if (dump)
        say("%s: a flight dump of %s: %s", track->run->name, member_text(dump, "target"),
            member_text(dump, "reason"));
}

bool playback_run(struct saved_run *runs, size_t count, struct run_start start, struct view *view,
                  struct outcome *outcome, struct error *error)
{
    struct playback playback = {view, .outcome = outcome,
                                .merges = count > 1 || member(runs->start, "source") ||
                                          member_parts(runs->start, "sources")};
    struct track *tracks = allocate_zeroed(count, sizeof *tracks);
    for (size_t i = 0; i < count; i++) {
        const uint64_t began = start_record_time(runs[i].start);
        playback.wall_time =
            began && (!playback.wall_time || began < playback.wall_time) ? began : playback.wall_time;
    }
    for (size_t i = 0; i < count; i++) {
        tracks[i] = (struct track){&runs[i], .replay.source_index = (uint32_t)i};
        add_track(&playback, &tracks[i]);
    }
    start.wall_time = playback.wall_time;
    start.sources = playback.sources.items;
    start.source_count = playback.sources.count;
    view->operations->start(view, &start);
    play(&playback, tracks, count);
    const struct run_summary *summary = outcome_summary(outcome);
    view->operations->finish(view, summary);
    if (summary->lost)
        say("%lu event%s lost while %s recorded", summary->lost, summary->lost == 1 ? " was" : "s were",
            count == 1 ? "this run was" : "these runs were");
    bool ok = true;
    for (size_t i = 0; i < count; i++) {
        ok = ok &&
             (!runs[i].failure || fail_errno(error, runs[i].failure, "cannot read all of %s", runs[i].name));
        replay_free(&tracks[i].replay);
    }
    free(tracks);
    vec_free(&playback.sources);
    vec_free(&playback.heap);

    return ok;
}
