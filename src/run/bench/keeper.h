/* Each run has a process of its own, the keeper, which starts the command and waits for it. It adopts the
 * command's orphans, so they count, and count for no other run. Nothing that glim does delays its clock. */
#pragma once

#include "run/bench/counters.h"
#include "run/bench/launch.h"
#include "run/bench/usage.h"

/* In memory that is shared with the keeper. */
struct run_cost {
    struct launch_report launch;
    struct usage reaped; /* the processes that the keeper has waited for so far */

    /* Once it has ended: */
    bool is_whole; /* the command ran to its end */
    bool was_stopped;
    bool has_traffic;
    int status; /* as wait gives it */
    uint64_t ended;
    struct usage total; /* its `processes` were left running */
    uint64_t peak_memory, switches, faults;
    struct counter counters[COUNTER_KINDS];
};

struct keeper {
    pid_t pid;
    int pidfd; /* readable once it has ended */
    struct run_cost *cost;
};

/* The signals that stop a run must be blocked. Call keeper_close even if this fails. */
bool keeper_start(struct keeper *keeper, const struct launch *launch, struct error *error);
/* When the command began, or 0 if it has not. */
uint64_t keeper_began(const struct keeper *keeper);
struct usage keeper_usage(const struct keeper *keeper);
/* Asks it to end the command and every descendant. It does that too if glim dies. */
void keeper_stop(const struct keeper *keeper);
void keeper_close(struct keeper *keeper);
