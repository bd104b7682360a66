/* Keeping the probes' cost within the budget. Time earns credit and hits spend it. When it runs out, the
 * dearest groups come off; when it is full again, they go back on, for a burst. */
#include "base/clock.h"
#include "run/session_state.h"

#define LOOK_PERIOD (2 * MILLISECOND)
/* Credit is saved up for this long, so that a short spike passes whole. */
#define SAVING_TIME (500 * MILLISECOND)
/* Below this much cost, a rough estimate will do. */
#define WORTH_CALIBRATING (200 * MICROSECOND)

uint64_t budget_spent(struct session *session)
{
    uint64_t total = 0, hits;
    for (uint32_t number = 0; number < GROUP_LIMIT; number++) {
        struct group *group = &session->groups[number];
        uint64_t spent = group->used ? session->operations->spent(session->engine, number, &hits) : 0;
        group->lately = spent - MIN(spent, group->spent);
        total += group->spent = spent;
    }
    return total;
}

/* Of a large group, only the probes that have fired are named. */
static void announce(struct session *session, uint32_t number, uint64_t now)
{
    struct group *group = &session->groups[number];
    const struct probe *hottest = NULL;
    uint64_t most = 0;
    size_t members = 0;
    vec_each (each, &session->plan->probes) {
        uint64_t hits = (*each)->group == number ? probes_hits(session, *each) : 0;
        members += (*each)->group == number;
        if ((*each)->group == number && (hits || members == 1))
            session_deliver(session, &(struct event){.kind = EVENT_THROTTLE,
                                                     .time = now,
                                                     .function = (*each)->name,
                                                     .armed = group->on});
        if ((*each)->group == number && hits >= most) {
            most = hits;
            hottest = *each;
        }
    }
    if (hottest && !group->announced)
        say("over the budget of %g%% of a core: watching %s%s only in bursts, so results are partial; "
            "--budget raises it",
            100 * session->setup->budget, hottest->name,
            members > 1 ? " and the probes grouped with it" : "");
    group->announced = true;
}

static void shed(struct session *session, uint64_t cost, double affordable, uint64_t now)
{
    while ((double)cost > affordable) {
        uint32_t dearest = 0;
        for (uint32_t number = 1; number < GROUP_LIMIT; number++)
            if (session->groups[number].on &&
                session->groups[number].lately > (dearest ? session->groups[dearest].lately : 0))
                dearest = number;
        if (!dearest)
            return;
        cost -= session->groups[dearest].lately;
        probes_disarm(session, dearest);
        announce(session, dearest, now);
    }
}

static void restore(struct session *session, uint64_t now)
{
    for (uint32_t number = 1; number < GROUP_LIMIT; number++)
        if (session->groups[number].used && !session->groups[number].on && probes_arm(session, number) &&
            !session->setup->sampling)
            announce(session, number, now);
}

void budget_keep(struct session *session, uint64_t now)
{
    const double budget = session->setup->budget, full = budget * (double)SAVING_TIME;
    if (session->setup->sampling && now >= session->next_sample) {
        session->next_sample = MAX(session->next_sample + session->setup->sampling, now);
        restore(session, now);
    }
    if (session->setup->sampling || (!budget && session->calibrated) ||
        now < session->looked_at + LOOK_PERIOD)
        return;
    if (!session->looked_at)
        session->credit = full;
    double earned = budget * (double)(now - MAX(session->looked_at, session->start));
    uint64_t total = budget_spent(session), cost = 0;
    session->looked_at = now;
    if (!session->calibrated && total > WORTH_CALIBRATING) {
        session->calibrated = true;
        session->operations->calibrate(session->engine);
    }
    for (uint32_t number = 0; number < GROUP_LIMIT; number++)
        cost += session->groups[number].lately;
    session->credit = MIN(full, session->credit + earned - (double)cost);
    if (budget && session->credit < 0)
        shed(session, cost, earned / 2, now);
    else if (budget && session->credit >= full / 2)
        restore(session, now);
}

bool budget_needs_watching(const struct session *session)
{
    const double full = session->setup->budget * (double)SAVING_TIME;
    if (!session->setup->budget || session->credit >= 0.9 * full)
        return false;
    for (uint32_t number = 1; number < GROUP_LIMIT; number++) {
        const struct group *group = &session->groups[number];
        if (group->on && (group->lately || group->announced))
            return true;
    }
    return false;
}
