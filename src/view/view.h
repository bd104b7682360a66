/* A view shows a run: its start, its events and its summary. */
#pragma once

#include "base/escape.h"
#include "binary/build_notes.h"
#include "event/event.h"
#include "target/host.h"
#include "view/output.h"

struct run_target {
    int pid;
    const char *path;
    const char *link;                   /* by which glim can open that very file */
    const struct build_notes *recorded; /* in place of `link`; or NULL */
};

static inline struct build_notes run_target_notes(const struct run_target *target)
{
    return target->recorded ? *target->recorded : build_notes_read(target->link);
}

enum {
    CLOCK_IN_SECONDS = 1,
    CLOCK_IN_MICROSECONDS,
    CLOCK_SINCE_EPOCH,
};

struct strace_style {
    uint32_t clock; /* 0 for none */
    bool durations;
};

struct profile_style {
    uint32_t top; /* 0 for the usual number of functions */
    bool off_cpu;
};

struct run_dump {
    const char *reason, *target;
    bool is_partial; /* older records had been overwritten */
};

/* One of the runs that were read. */
struct run_source {
    const char *name;          /* NULL if it is the only one */
    const struct value *start; /* its start record */
    uint64_t offset;           /* of its start, from that of the earliest */
};

struct run_start {
    uint64_t time, wall_time;
    char *const *argv;
    const struct run_target *targets;
    size_t target_count;
    bool open_ended; /* any number of processes may come to be traced */
    struct host host;
    size_t probe_count;
    struct strace_style style;
    struct profile_style profile;
    const struct run_dump *dump;      /* NULL unless it is a flight recorder's */
    const struct run_source *sources; /* for saved runs, in place of `targets`, `host` and `dump` */
    size_t source_count;
};

struct probe_summary {
    const char *name;
    uint64_t hits;
    double watched; /* the share of the time for which it was on */
};

struct run_summary {
    uint64_t lost;
    double overhead; /* the estimated share of one core */
    const struct probe_summary *probes;
    size_t probe_count;
    uint64_t late;           /* times that a process or library ran before its probes were in place */
    const char *const *gaps; /* what is missing from saved runs, a sentence each */
    size_t gap_count;
    uint64_t duration; /* from switching the probes on to switching them off; 0 if it has none */
    bool target_gone;  /* the run ended because its container or pod did */
};

struct view {
    const struct view_operations *operations;
    struct output *output;
    uint64_t room;            /* how many more events it may show, counted as the user sees them */
    uint64_t events;          /* shown so far */
    uint64_t snapshot_period; /* how often it wants an interim answer of every map; 0 for never */
    bool quiet;
    bool takes_any_record; /* so it is given EVENT_OTHER */
};

struct view_operations {
    void (*start)(struct view *view, const struct run_start *start);
    void (*event)(struct view *view, const struct event *event);
    /* Every event up to `time` has been given. */
    void (*advance)(struct view *view, uint64_t time);
    void (*finish)(struct view *view, const struct run_summary *summary);
    void (*close)(struct view *view);
};

/* Counts an event that is shown whole, or is false if there is no room for it. A map at the exit needs none.
 */
static inline bool view_admit(struct view *view, const struct event *event)
{
    if (!event->at_exit && !view->room)
        return false;
    view->room -= !event->at_exit;
    view->events++;
    return true;
}

/* Where runs are merged, a line says whose it is. */
static inline void source_label_write(struct text *out, const struct event *event)
{
    if (!event->source)
        return;
    escape_plain(out, event->source);
    text_char(out, ' ');
}

struct view *text_view_new(struct output *output);
struct view *json_view_new(struct output *output);
/* The table and the timeline of `glim bench`, at the finish. It writes nothing for a run of another kind. */
struct view *bench_view_new(struct output *output);
struct view *strace_view_new(struct output *output);
struct view *profile_view_new(struct output *output);
struct view *syscall_counts_view_new(struct output *output);
struct view *syscall_counts_json_view_new(struct output *output);
/* A script's output as bpftrace prints it. A quiet one leaves out the count of probes at the start. */
struct view *script_text_view_new(struct output *output);
struct view *script_json_view_new(struct output *output);
