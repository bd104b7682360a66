/* From one container's records to events of the merged run. */
#include "base/clock.h"
#include "base/match.h"
#include "cluster/merge_state.h"

enum {
    FAIR_SHARE = 2000, /* records */
};

/* A node whose clock is further off than this has its events placed by their arrival. */
#define CLOCK_TOLERANCE (10 * SECOND)
/* A message waits this long, since it may be the reason for a failure, which is said with that. */
#define MESSAGE_DELAY (300 * MILLISECOND)

static void deliver(struct merge *merge, const struct event *event)
{
    merge->view->operations->event(merge->view, event);
}

/* In text a return is part of its call's line, so it does not count towards -n. */
static bool admit(struct merge *merge, const struct event *event)
{
    if (event->kind == EVENT_LOST || event->kind == EVENT_THROTTLE || event->kind == EVENT_MAP)
        return true;
    const bool counts = event->kind != EVENT_RETURN || merge->setup->showing->new_view;
    if (!merge->room && counts)
        return false;
    merge->events++;
    if (counts && !--merge->room)
        pool_stop(&merge->pool);
    return true;
}

static void take_start(struct merge *merge, struct stream *stream, const struct value *record)
{
    struct connection *connection = stream->connection;
    struct error error;
    if (start_record_check(record, "what it sends", &error) &&
        same(member_text(record, "version"), GLIM_VERSION)) {
        saved_run_begin(&stream->run, record, connection->errand.source, connection->errand.node);
        connection->has_answered = true;
        merge->first_answer_at = merge->first_answer_at ? merge->first_answer_at : monotonic_now();
        return;
    }
    if (*member_text(record, "version"))
        error_set(&error,
                  "the agent is glim %.32s, and this plugin " GLIM_VERSION
                  "; run `kubectl glim apply --image REF` with the plugin's version",
                  member_text(record, "version"));
    connection_abandon(connection, error.text);
    stream->run.is_at_end = true;
    stream->run.taken = stream->run.searched = stream->run.unread.length;
}

static void take_record(struct merge *merge, struct stream *stream, const struct value *record)
{
    struct event event;
    if (same(member_text(record, "event"), "summary")) {
        outcome_add(&merge->outcome, record, stream->lost);
        stream->has_summary = true;
        stream->lost_its_target = member_is_true(record, "target_gone");
    } else if (!replay_event(&stream->replay, record, &event) || event.kind == EVENT_OTHER ||
               event.kind == EVENT_SOURCE) {
        stream->run.damaged++;
    } else if (admit(merge, &event)) {
        event.source = stream->connection->errand.source;
        stream->lost += event.lost;
        deliver(merge, &event);
    }
}

struct run_source stream_introduce(struct merge *merge, struct stream *stream)
{
    const struct errand *errand = &stream->connection->errand;
    const uint64_t began = start_record_time(stream->run.start), now = wall_now(),
                   source = hash_string(errand->source);
    const uint64_t placed = began + CLOCK_TOLERANCE < now || began > now + CLOCK_TOLERANCE ? now : began;
    const bool is_back = table_get(&merge->known_sources, source) != NULL;
    stream->replay.source = errand->source;
    stream->replay.offset = placed - MIN(placed, merge->wall_time);
    stream->replay.first_id = is_back ? stream->replay.source_index * REPLAY_ID_SPACING : 0;
    stream->replay.has_returns = !start_record_has_option(stream->run.start, "--entry");
    stream->is_shown = true;
    merge->shown_count++;
    table_put(&merge->known_sources, source, merge);
    table_put(&merge->nodes, hash_string(errand->node), merge);
    if (is_back)
        outcome_note_gap(&merge->outcome,
                         "%s has restarted, and is traced again; its first moments were missed",
                         errand->source);
    else if (stream->is_late && !merge->setup->quiet)
        say("%s has started, and is traced too", errand->source);
    return (struct run_source){errand->source, stream->run.start, stream->replay.offset};
}

bool stream_read(struct merge *merge, struct stream *stream)
{
    struct connection *connection = stream->connection;
    if (stream->is_shown && connection->said.length && connection->state == CONNECTION_OPEN &&
        monotonic_now() > connection->said_at + MESSAGE_DELAY)
        pool_relay(&merge->pool, connection);
    if (!connection->is_readable)
        return false;
    if (!stream->run.name)
        saved_run_attach(&stream->run, connection->errand.source, connection->output);
    for (int count = 0; count < FAIR_SHARE; count++) {
        if (stream->run.start && (!merge->view || output_is_full(&merge->output)))
            return false;
        if (stream->run.start && !stream->is_shown) {
            const struct run_source source = stream_introduce(merge, stream);
            deliver(merge,
                    &(struct event){EVENT_SOURCE, .time = source.offset, .saved = source.start,
                                    .source = source.name, .source_index = stream->replay.source_index});
        }
        const struct value *record = saved_run_next(&stream->run);
        if (!record) {
            if (stream->run.is_at_end)
                close_fd(&connection->output);
            saved_run_rest(&stream->run);
            replay_free(&stream->replay);
            return connection->is_readable = false;
        }
        (stream->run.start ? take_record : take_start)(merge, stream, record);
    }
    return true;
}

static void account_for(struct merge *merge, struct stream *stream)
{
    struct connection *connection = stream->connection;
    const struct errand *errand = &connection->errand;
    struct error error = {0};
    if (!stream->has_summary || connection->status) {
        connection_explain(connection, &error);
        failures_add(&merge->failures, errand->source, errand->node, &error, connection->status);
    } else {
        pool_relay(&merge->pool, connection);
    }
    if (!stream->is_shown)
        return;
    if (!stream->has_summary)
        outcome_add(&merge->outcome, NULL, stream->lost);
    if (stream->run.damaged > !stream->has_summary)
        outcome_note_gap(&merge->outcome, "%s: %lu of its records could not be read", errand->source,
                         stream->run.damaged);
    deliver(merge, &(struct event){EVENT_SOURCE_ENDED, .source_index = stream->replay.source_index});
    if (stream->lost_its_target && !merge->setup->quiet && merge->follows)
        say("%s has stopped; it is picked up again if it restarts", errand->source);
    if (stream->lost_its_target)
        table_put(&merge->stopped, hash_string(errand->source), merge);
    else if (stream->has_summary && !connection->status)
        merge->follows = false; /* the question has had its answer */
}

bool stream_settle(struct merge *merge, struct stream *stream)
{
    if (stream->connection->state != CONNECTION_ENDED || stream->connection->is_readable)
        return false;
    account_for(merge, stream);
    pool_remove(&merge->pool, stream->connection);
    stream_free(stream);
    return true;
}

void stream_free(struct stream *stream)
{
    stream->run.fd = -1; /* it is the connection's */
    saved_run_close(&stream->run);
    replay_free(&stream->replay);
    free(stream);
}
