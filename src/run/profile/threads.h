/* The threads of a profile: their names, and off the CPU, since when and where each has been waiting. */
#pragma once

#include "engine/sampler/observation.h"
#include "event/charges.h"
#include "event/profile_stack.h"

/* Zero it, and set `stacks` and `end`. */
struct threads {
    struct profile_stacks stacks;
    struct charges charges;
    struct table by_tid;
    struct blocked_thread blocked;
    VEC(pid_t) to_look_at;
    uint64_t end;    /* no wait is charged beyond this */
    bool is_blind;   /* switches are not being reported */
    bool was_denied; /* a look */
};

void threads_take(struct threads *threads, const struct observation *seen);
/* Takes a process's threads for waiting since `time`, unless more is known, and wants a look at each. */
void threads_suppose_waiting(struct threads *threads, pid_t pid, uint64_t time);
/* Reads the files that a look at this process will need, so that the looks which count are quick. */
void threads_rehearse(struct threads *threads, pid_t pid, uint64_t deadline);
/* Looks in /proc for the stacks of some waits that have none, until `deadline`. True if none is left. */
bool threads_look(struct threads *threads, uint64_t deadline);
/* Charges each wait that is under way, up to `time`. */
void threads_charge_waits(struct threads *threads, uint64_t time);
/* Wants a look at the waits that have lasted a while by `time`, without a whole stack. Forgets idle threads.
 */
void threads_review(struct threads *threads, uint64_t time);
/* No longer knows which threads wait: of one process, or with 0 of all. */
void threads_lose_track(struct threads *threads, pid_t pid);
void threads_free(struct threads *threads);
