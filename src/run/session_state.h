/* What the parts of a session share. */
#pragma once

#include "event/calls.h"
#include "event/tallies.h"
#include "run/session.h"

struct group {
    bool used, on, announced;
    uint64_t since, time_on; /* `time_on` counts up to `since` */
    uint64_t spent, lately;  /* nanoseconds in all, and since the last look */
};

struct session {
    const struct session_setup *setup;
    const struct plan *plan;
    struct engine *engine;
    const struct engine_operations *operations;
    struct output output;
    struct view *view;
    struct item_reader items;
    struct calls calls;
    uint64_t *hits; /* for each probe, the calls that were shown */
    uint64_t start, end, lost;
    uint64_t read_up_to; /* the time of the latest event */
    int signals;
    bool interrupted, is_go;

    struct group groups[GROUP_LIMIT];
    uint64_t looked_at, next_sample, checked_at;
    double credit; /* nanoseconds that the probes may still take */
    bool calibrated, warned_of_exec;

    struct tallies *own_maps; /* for each map; used by those that are kept in user space */
    uint64_t *due;            /* for each piece of timed code */
    uint64_t redrawn_at, dropped_keys;
    bool exiting, ending;
    int exit_status;
};

/* session.c */
void session_deliver(void *context, const struct event *event);

/* probes.c */
bool probes_place(struct session *session, struct error *error);
void probes_switch_all(struct session *session, bool on);
/* False, with the group still off, if its probes cannot be placed again. */
bool probes_arm(struct session *session, uint32_t group);
void probes_disarm(struct session *session, uint32_t group);
double probes_watched(const struct session *session, uint32_t number);
uint64_t probes_hits(const struct session *session, const struct probe *probe);
/* Says so if a target no longer has its probes. */
void probes_check(struct session *session, uint64_t now);

/* budget.c */
void budget_keep(struct session *session, uint64_t now);
/* The estimated nanoseconds that all hits have taken. */
uint64_t budget_spent(struct session *session);

/* effects.c */
void effects_apply(void *context, const struct effect *effect, struct event *event);
/* Runs the begin or the end clauses. */
bool effects_run_once(struct session *session, bool at_end, struct error *error);
/* Runs the intervals that are due, and redraws a live histogram. Returns when something is next due. */
uint64_t effects_run_due(struct session *session, uint64_t now);
/* Empties the maps in which a group's probes pair events, so that none is paired across a gap. */
void effects_note_gap(struct session *session, uint32_t group);
void effects_show_final_maps(struct session *session);
void effects_report_mishaps(const struct session *session);
