/* What the parts of a profile's loop share. */
#pragma once

#include "engine/sampler/sampler.h"
#include "run/profile/profile.h"
#include "run/profile/threads.h"

/* Something that glim did or learnt, which takes effect once the records have reached its time. */
struct turn {
    enum {
        TURN_ON,
        TURN_OFF,
        TURN_ARRIVAL,
        TURN_DEPARTURE
    } kind;
    uint64_t time;
    pid_t pid;
};

struct losses {
    uint64_t in_rings, in_queue, throttled;
};

struct profile {
    const struct profile_setup *setup;
    struct roster *roster;
    struct sampler sampler;
    struct threads threads;
    struct output output;
    struct view *view;
    pid_t own_pid;
    int signals;
    bool interrupted;
    uint64_t start, end; /* until it has ended, `end` is when it must */

    /* coverage.c */
    bool covers_many; /* one set of events watches the cgroup, or the machine */
    uint64_t refused; /* processes */

    /* reading.c */
    VEC(struct turn) turns;
    uint64_t read_up_to, sent_at, reviewed_at;
    uint64_t finding_since; /* 0 once the threads that were waiting when the events came on have had a look */
    uint64_t lost_track_at; /* 0 unless the waiting threads have to be found again */
    uint64_t samples, lost;
    uint64_t samples_reviewed, exits; /* since the last review */
    uint64_t quick_until;
    struct losses losses, losses_told;

    /* bursts.c */
    double credit;
    uint64_t spent, looked_at, switched_at, off_time;
    bool was_throttled;
};

/* Opens events on all that the target has now. They are off. */
bool coverage_begin(struct profile *profile, struct error *error);
/* Follows the processes that come and go. */
void coverage_update(struct profile *profile, uint64_t now);

/* Call it before the events come on. */
void reading_prepare(struct profile *profile);
void reading_add_turn(struct profile *profile, struct turn turn);
/* Deals with records for a short while, and shows what is due. True if it has caught up. */
bool reading_step(struct profile *profile);
/* Whether the events must stay on a little longer: only they can vouch for a look. */
bool reading_needs_events(const struct profile *profile);
/* Shows all that is left. The events were on until `off_at`. */
void reading_finish(struct profile *profile, uint64_t off_at);

/* Switches the events off and on to keep within the budget. */
void bursts_keep_budget(struct profile *profile, uint64_t now);
/* The share of the run for which they were on. */
double bursts_watched(const struct profile *profile);

void notices_announce(const struct profile *profile);
/* What the profile lacks, and the closing line. */
void notices_conclude(struct profile *profile, const struct run_summary *summary);

static inline const char *profile_probe_name(const struct profile *profile)
{
    return profile->setup->period ? "profile" : "off-cpu";
}
