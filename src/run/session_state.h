/* What the parts of a session share. */
#pragma once

#include "event/calls.h"
#include "event/syscalls.h"
#include "event/tallies.h"
#include "run/session.h"

struct group {
    bool used, on, announced;
    uint64_t since, time_on; /* `time_on` counts up to `since` */
    uint64_t spent, lately;  /* nanoseconds in all, and since the last look */
};

/* How one of the plan's modules is attached. */
struct placement {
    struct file *file;
    enum {
        PLACED_NOWHERE,
        PLACED_BY_PID,
        PLACED_WITHOUT_PID, /* and the kernel admits the targets */
    } way;
    bool has_entries; /* if not, it only has the ends of calls that begin in another file */
    bool is_attached; /* in some process, by its pid */
    bool was_shared;  /* with a process outside the target, so it has to go by pid */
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
    struct syscalls syscalls;
    struct table learnt; /* the programs that were checked for goroutines, by serial */
    VEC(uint64_t) hits;  /* for each probe, the calls that were shown */
    uint64_t start, end, lost;
    uint64_t read_up_to; /* the time of the latest event */
    int signals;
    bool interrupted, is_go;

    struct group groups[GROUP_LIMIT];
    uint64_t looked_at, next_sample;
    double credit; /* nanoseconds that the probes may still take */
    bool calibrated;

    struct roster *roster;
    VEC(struct placement) placements; /* for each of the plan's modules */
    uint64_t late, refused;           /* counts of processes and libraries */
    uint64_t next_check;
    struct table children; /* that are not followed, by pid */
    bool needs_renewal, had_children;

    VEC(struct tallies) own_maps; /* for each map; used by those that are kept in user space */
    uint64_t *due;                /* for each piece of timed code */
    uint64_t redraw_due, dropped_keys;
    bool exiting, ending;
    int exit_status;
};

/* session.c */
void session_deliver(void *context, const struct event *event);
/* Makes room for what the plan has gained. */
void session_fit_plan(struct session *session);

/* probes.c */
bool probes_place(struct session *session, struct error *error);
void probes_switch_all(struct session *session, bool on);
/* False, with the group still off, if its probes cannot be placed again. */
bool probes_arm(struct session *session, uint32_t group);
void probes_disarm(struct session *session, uint32_t group);
double probes_watched(const struct session *session, uint32_t number);
uint64_t probes_hits(const struct session *session, const struct probe *probe);
/* Switches on the groups that a later batch has added, and off those that it has joined to others. */
void probes_regroup(struct session *session);

/* placing.c */
/* Decides how to attach the modules that the plan has gained. They are attached too, if the run has begun. */
void placing_add_modules(struct session *session, bool is_loaded);
/* Gives a process the modules that it lacks, likewise. */
void placing_serve(struct session *session, struct roster_member *member);
/* Attaches a group wherever it has been decided. */
bool placing_attach_group(struct session *session, uint32_t group, struct error *error);
/* The same for all that are on, in place of the present probes. */
void placing_renew(struct session *session);
/* From now on, no module goes without a pid that did so only to be in time for forks. */
void placing_narrow(struct session *session);
/* A file that the process maps, and whose breakpoints its memory lacks; or NULL. */
const struct file *placing_find_missing(const struct session *session, const struct roster_member *member);
void placing_note_late(struct session *session, pid_t pid, const struct file *file);

/* following.c */
/* Comes before the engine's `load`. */
void following_set_scope(struct session *session);
/* These come before and after the first probes are attached. */
bool following_start(struct session *session, struct error *error);
bool following_check_start(struct session *session, struct error *error);
/* Keeps up with forks, execs, exits and new libraries. */
void following_step(struct session *session, uint64_t now);

/* syscall_watch.c. These do nothing unless the plan has system calls. */
/* Tells the engine where the goroutines are in the programs that it has not heard of. */
void syscall_watch_learn_programs(struct session *session);
/* Takes in the calls that are under way. */
void syscall_watch_seed(struct session *session);

/* silence.c */
/* Gives the likely reason for each probe that had no hits. */
void silence_explain(struct session *session);

/* budget.c */
void budget_keep(struct session *session, uint64_t now);
/* Whether credit is being spent. Only then are frequent looks worth their wake-ups, which slow the target. */
bool budget_needs_watching(const struct session *session);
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
