/* What the parts of a merge share. */
#pragma once

#include "cluster/failures.h"
#include "cluster/merge.h"
#include "cluster/pool.h"
#include "event/replay.h"
#include "event/saved_run.h"

/* The run in one container. */
struct stream {
    struct connection *connection;
    struct saved_run run;
    struct replay replay;
    uint64_t lost;
    bool is_late; /* its container was not there at first */
    bool is_shown, has_summary, lost_its_target;
};

struct merge {
    const struct merge_setup *setup;
    struct pool pool;
    VEC(struct stream *) streams; /* that have not ended */
    uint32_t stream_count, shown_count;
    struct failures failures;
    struct outcome outcome;

    struct output output;
    struct view *view;         /* once the run has started */
    uint64_t start, wall_time; /* of that; events count from 0 */
    uint64_t first_answer_at, written_at;
    uint64_t events, room; /* the view counts the maps */
    size_t gaps_served;    /* how many of the outcome's the page has */
    bool is_announced;

    struct table known_ids, known_sources, nodes; /* by their hashes */
    struct table stopped;                         /* the sources whose containers may come back */
    struct query query;
    struct survey next;
    uint64_t asked_at, ask_at;
    bool asks_for_agents, follows;
};

/* merge_follow.c */
/* Adds a stream for each running container that has had none. */
void merge_add_containers(struct merge *merge, const struct survey *survey, bool is_late);
/* Looks for new containers now and then. */
void merge_follow(struct merge *merge, uint64_t now);

/* merge_stream.c */
/* Reads what has come, up to a fair share. True if there is more. */
bool stream_read(struct merge *merge, struct stream *stream);
/* Tells the view of a stream whose start has been read. */
struct run_source stream_introduce(struct merge *merge, struct stream *stream);
/* Whether it has nothing more to give; it has then been accounted for, and freed. */
bool stream_settle(struct merge *merge, struct stream *stream);
void stream_free(struct stream *stream);
