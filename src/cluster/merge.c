#include "base/clock.h"
#include "cluster/merge_state.h"
#include "view/report_view.h"
#include "view/totals_view.h"
#include "view/web/web_view.h"

#include <errno.h>

enum {
    READER_PATIENCE_MS = 5000
};

/* The first answers wait this long for the rest, so that the start record can name them all. */
#define GATHERING_TIME (2 * SECOND)
#define IDLE_PAUSE (50 * MILLISECOND)
/* How late a node's events are taken to come. A call is shown as open once it has run this much longer than
 * it would have to locally. */
#define USUAL_DELAY (400 * MILLISECOND)

static bool is_any_opening(const struct merge *merge)
{
    vec_each (stream, &merge->streams)
        if (!(*stream)->run.start && !(*stream)->is_late)
            return true;
    return false;
}

static struct view *new_view(struct merge *merge)
{
    const struct showing *showing = merge->setup->showing;
    struct view *view = showing->new_view ? showing->new_view(&merge->output)
                                          : report_view_new(&merge->output, merge->setup->top);
    view->snapshot_period = showing->snapshot_period;
    view = totals_view_new(view, true);
    return showing->web ? web_view_new(view, showing->web, showing->series_limit) : view;
}

/* The output is opened only now, so that a run that cannot start empties no file. */
static bool begin(struct merge *merge, struct error *error)
{
    VEC(struct run_source) sources = {0};
    if (!output_open(&merge->output, merge->setup->showing->output, error))
        return false;
    merge->start = merge->asked_at = monotonic_now();
    merge->wall_time = wall_now() - (merge->start - merge->first_answer_at) - USUAL_DELAY;
    vec_each (stream, &merge->streams)
        if ((*stream)->run.start)
            vec_push(&sources, stream_introduce(merge, *stream));
    merge->view = new_view(merge);
    merge->view->operations->start(merge->view,
                                   &(struct run_start){0, merge->wall_time, merge->setup->argv,
                                                       .style = merge->setup->style, .sources = sources.items,
                                                       .source_count = sources.count});
    vec_free(&sources);
    return true;
}

static void announce(struct merge *merge)
{
    const uint32_t count = merge->shown_count;
    merge->is_announced = true;
    if (!merge->setup->quiet)
        say("tracing %u container%s on %zu node%s", count, count == 1 ? "" : "s", merge->nodes.count,
            merge->nodes.count == 1 ? "" : "s");
}

/* True if any has more to read at once. */
static bool read_streams(struct merge *merge)
{
    bool has_more = false;
    size_t kept = 0;
    for (size_t i = 0; i < merge->streams.count; i++) {
        struct stream *stream = merge->streams.items[i];
        if (merge->view && output_is_full(&merge->output))
            output_flush(&merge->output);
        has_more |= stream_read(merge, stream) || (merge->view && stream->connection->is_readable);
        if (!stream_settle(merge, stream))
            merge->streams.items[kept++] = stream;
    }
    merge->streams.count = kept;
    return has_more;
}

/* After a signal, a reader that has stalled gets only a little longer. */
static void flush(struct merge *merge)
{
    struct output *output = &merge->output;
    const size_t written = output->written;
    const uint64_t now = monotonic_now();
    if (output_flush(output) || output->written != written || !merge->pool.interrupts)
        merge->written_at = now;
    else if (merge->pool.interrupts > 1 || now > merge->written_at + READER_PATIENCE_MS * MILLISECOND)
        output->failure = ETIMEDOUT;
    if (!output->failure && poll(&(struct pollfd){.fd = output->fd}, 1, 0) > 0)
        output->failure = EPIPE;
    if (output->failure)
        pool_stop(&merge->pool);
}

static void keep_up(struct merge *merge, bool has_more)
{
    const uint64_t time = wall_now() - MIN(wall_now(), merge->wall_time + USUAL_DELAY);
    failures_release(&merge->failures, &merge->outcome);
    while (merge->setup->showing->web && merge->gaps_served < merge->outcome.gaps.count)
        web_view_note_gap(merge->view, merge->outcome.gaps.items[merge->gaps_served++]);
    if (!merge->is_announced && !is_any_opening(merge))
        announce(merge);
    merge->view->operations->advance(merge->view, has_more ? 0 : time);
    flush(merge);
    merge_follow(merge, monotonic_now());
}

static bool watch(struct merge *merge, struct error *error)
{
    for (bool has_more = false;
         merge->streams.count || (merge->view && merge->follows && merge->stopped.count);) {
        const bool is_stalled = merge->view && output_is_full(&merge->output);
        pool_step(&merge->pool, has_more && !is_stalled ? 0 : IDLE_PAUSE, is_stalled ? merge->output.fd : -1);
        has_more = read_streams(merge);
        const bool is_due =
            merge->first_answer_at &&
            (!is_any_opening(merge) || monotonic_now() > merge->first_answer_at + GATHERING_TIME);
        if (!merge->view && is_due && !begin(merge, error))
            return false;
        if (merge->view)
            keep_up(merge, has_more);
    }
    return true;
}

static bool finish(struct merge *merge, struct error *error)
{
    CLEANUP(text_free) struct text time = {0};
    const struct run_summary *summary = outcome_summary(&merge->outcome);
    merge->view->operations->finish(merge->view, summary);
    output_drain(&merge->output, merge->pool.interrupts ? READER_PATIENCE_MS : -1, merge->pool.signals);
    const uint64_t events = merge->events + merge->view->events;
    merge->view->operations->close(merge->view);
    duration_write(&time, monotonic_now() - merge->start);
    if (merge->failures.count)
        say("the result is partial: %zu container%s failed", merge->failures.count,
            merge->failures.count == 1 ? "" : "s");
    if (!merge->setup->quiet || summary->lost)
        say("%lu event%s, %lu lost, in %s, from %u container%s; probes cost up to %.1f%% of a core in each",
            events, events == 1 ? "" : "s", summary->lost, text_string(&time), merge->shown_count,
            merge->shown_count == 1 ? "" : "s", 100 * summary->overhead);
    return output_close(&merge->output, error);
}

static void merge_free(struct merge *merge)
{
    vec_each (stream, &merge->streams)
        stream_free(*stream);
    vec_free(&merge->streams);
    pool_free(&merge->pool);
    query_cancel(&merge->query);
    survey_free(&merge->next);
    failures_free(&merge->failures);
    outcome_free(&merge->outcome);
    table_free(&merge->known_ids);
    table_free(&merge->known_sources);
    table_free(&merge->nodes);
    table_free(&merge->stopped);
}

int merge_run(const struct merge_setup *setup, const struct survey *survey, struct error *error)
{
    struct merge merge = {setup,
                          {setup->kubectl, setup->command, .signals = -1},
                          .room = setup->count ? setup->count : UINT64_MAX,
                          .follows = true};
    int status = EXIT_FAILURE;
    if (survey_first_running(survey, error) && pool_start(&merge.pool, error)) {
        merge_add_containers(&merge, survey, false);
        if (watch(&merge, error))
            status = !merge.view             ? failures_conclude(&merge.failures, error)
                     : finish(&merge, error) ? EXIT_SUCCESS
                                             : EXIT_FAILURE;
    }
    merge_free(&merge);
    return status;
}
