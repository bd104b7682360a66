/* Stacks of running threads, or of threads that stop running, through perf events. The kernel's reports of
 * mappings, names and exits come in order with them. */
#pragma once

#include "engine/sampler/observation.h"
#include "engine/sampler/source.h"

/* Who takes over a thread's events. */
enum heirs {
    HEIRS_NONE,
    HEIRS_THREADS,
    HEIRS_THREADS_UNTIL_EXEC,
    HEIRS_DESCENDANTS,
};

struct sampler_tally {
    uint64_t lost;    /* by the kernel */
    uint64_t counted; /* by the source */
};

struct sampler_event {
    int fd;
    bool is_quick;
};

/* A zeroed one can be closed. */
struct sampler {
    struct sample_source source;
    uint64_t period; /* 0 off the CPU */
    size_t cpus, ring_size;
    struct perf_rings rings; /* for each CPU; off the CPU, a second set takes all but the stacks */
    VEC(struct sampler_event) events;
    size_t events_after_pruning;
    struct sampler_tally of_closed;
    bool is_on, has_heirs;
    uint32_t quickening; /* how many times faster each thread's second event is; 1 unless all have one */
    bool is_quick;
    uint32_t quick_samples, chosen; /* one of each `quickening` is kept */
    unsigned seed;
    struct table first_events; /* a thread and a ring -> the one of its events that counts */
    struct queued *current;
};

/* Chooses the source and the sizes, and opens nothing. `period` is as for sample_source_choose. */
bool sampler_plan(struct sampler *sampler, uint64_t period, struct error *error);
/* Starts a thread, so fork first. */
bool sampler_open(struct sampler *sampler, struct error *error);
/* These return 0 or an errno value. Adding a thread that has inherited events doubles nothing. With
 * `at_exec`, its events switch themselves on then. */
int sampler_add_thread(struct sampler *sampler, pid_t tid, enum heirs heirs, bool at_exec);
/* All in the cgroup that this descriptor is of; or with -1, the whole machine. */
int sampler_add_many(struct sampler *sampler, int cgroup);
/* Closes all events. */
void sampler_clear(struct sampler *sampler);
void sampler_switch(struct sampler *sampler, bool on);
/* A new thread gets its first sample only after a whole period, so brief ones need a shorter period. Only a
 * fair share of those samples is passed on, and each still stands for `period`. It may do nothing. */
void sampler_quicken(struct sampler *sampler, bool quick);
/* The next observation before the rings' horizon. False if there is none. */
bool sampler_next(struct sampler *sampler, struct observation *out);
/* Estimates of nanoseconds that are taken from the target. */
uint64_t sampler_cost(const struct sampler *sampler, struct ring_tally tally);
struct sampler_tally sampler_tally(const struct sampler *sampler);
void sampler_close(struct sampler *sampler);
