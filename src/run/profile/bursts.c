/* Keeping a profile's cost within the budget. Time earns credit and records spend it. When it runs out, all
 * events go off together, so that the shares of stacks stay fair; when enough is back, they go on again. */
#include "base/clock.h"
#include "run/profile/state.h"

/* Credit is saved up for this long, so that a short spike passes whole. */
#define SAVING_TIME (500 * MILLISECOND)

/* What is charged lies within the time for which every event was on. */
static void turn(struct profile *profile, bool on)
{
    const uint64_t before = monotonic_now();
    sampler_switch(&profile->sampler, on);
    const uint64_t time = on ? monotonic_now() : before;
    profile->off_time += on ? time - profile->switched_at : 0;
    profile->switched_at = time;
    reading_add_turn(profile, (struct turn){.kind = on ? TURN_ON : TURN_OFF, .time = time});
    if (!profile->was_throttled)
        say("over the budget of %g%% of a core: profiling only in bursts, so shares hold but totals are "
            "partial; --budget raises it",
            100 * profile->setup->budget);
    profile->was_throttled = true;
}

void bursts_keep_budget(struct profile *profile, uint64_t now)
{
    const double budget = profile->setup->budget, full = budget * (double)SAVING_TIME;
    const uint64_t spent = sampler_cost(&profile->sampler, perf_rings_tally(&profile->sampler.rings));
    const double earned = profile->looked_at ? budget * (double)(now - profile->looked_at) : full;
    profile->credit = MIN(full, profile->credit + earned - (double)(spent - profile->spent));
    profile->spent = spent;
    profile->looked_at = now;
    const bool should_stop = profile->credit < 0 && !reading_needs_events(profile),
               may_start = profile->credit >= full / 2 && profile->read_up_to >= profile->switched_at;
    if (budget && (profile->sampler.is_on ? should_stop : may_start))
        turn(profile, !profile->sampler.is_on);
}

double bursts_watched(const struct profile *profile)
{
    const uint64_t all = MAX(profile->end - profile->start, 1);
    return 1 - (double)MIN(profile->off_time, all) / (double)all;
}
