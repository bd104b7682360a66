/* From the sampler's records to events. */
#include "base/clock.h"
#include "run/profile/state.h"

/* Identical stacks of a thread are added up for this long. */
#define WINDOW_ON_CPU (500 * MILLISECOND)
#define WINDOW_OFF_CPU SECOND
#define REVIEW_PERIOD (80 * MILLISECOND)
#define LONGEST_REHEARSAL (3 * SECOND)
#define LONGEST_FINDING SECOND
#define SLICE (10 * MILLISECOND)

static void deliver(void *context, const struct event *event)
{
    struct profile *profile = context;
    if (profile->view->room)
        profile->view->operations->event(profile->view, event);
}

static void report_loss(struct profile *profile, uint64_t count, const char *reason)
{
    profile->lost += count;
    if (count)
        deliver(profile,
                &(struct event){
                    .kind = EVENT_LOST, .time = profile->read_up_to, .lost = count, .reason = reason});
}

/* Each figure is a total so far. */
static void report_losses(struct profile *profile)
{
    const struct losses now = profile->losses, told = profile->losses_told;
    report_loss(profile, now.in_rings - told.in_rings, "the kernel's buffer was full");
    report_loss(profile, now.in_queue - told.in_queue, "glim could not keep up");
    report_loss(profile, now.throttled - told.throttled, "the kernel throttled sampling");
    profile->losses_told = now;
}

static void send(struct profile *profile)
{
    threads_charge_waits(&profile->threads, profile->read_up_to);
    profile->losses.in_queue = perf_rings_tally(&profile->sampler.rings).dropped;
    report_losses(profile);
    charges_send(&profile->threads.charges, profile->read_up_to, profile->setup->period,
                 (struct event_sink){deliver, profile});
    spaces_tidy(profile->threads.stacks.spaces);
    profile->sent_at = profile->read_up_to;
}

/* A launched command is running when its events come on. */
static void find_waiting(struct profile *profile, uint64_t time)
{
    profile->lost_track_at = 0;
    if (profile->setup->period || (time == profile->start && targets_command(profile->setup->targets)))
        return;
    vec_each (member, &profile->roster->members)
        if (!(*member)->is_gone)
            threads_suppose_waiting(&profile->threads, (*member)->pid, time);
    threads_look(&profile->threads, monotonic_now() + SLICE);
}

static void take_turn(struct profile *profile, const struct turn *turn)
{
    struct threads *threads = &profile->threads;
    if (turn->kind == TURN_ARRIVAL && !profile->setup->period && !threads->is_blind)
        threads_suppose_waiting(threads, turn->pid, turn->time);
    if (turn->kind == TURN_DEPARTURE && !profile->setup->period)
        threads_lose_track(threads, turn->pid);
    if (turn->kind != TURN_ON && turn->kind != TURN_OFF)
        return;
    threads->is_blind = turn->kind == TURN_OFF;
    if (turn->kind == TURN_OFF) {
        send(profile);
        threads_lose_track(threads, 0);
    } else {
        find_waiting(profile, turn->time);
    }
    if (turn->time != profile->start)
        deliver(profile, &(struct event){.kind = EVENT_THROTTLE,
                                         .time = turn->time,
                                         .function = profile_probe_name(profile),
                                         .armed = turn->kind == TURN_ON});
}

void reading_prepare(struct profile *profile)
{
    const uint64_t deadline = monotonic_now() + LONGEST_REHEARSAL;
    if (profile->setup->period)
        return;
    profile_stacks_load_kernel(&profile->threads.stacks);
    vec_each (member, &profile->roster->members)
        if (!(*member)->is_held)
            threads_rehearse(&profile->threads, (*member)->pid, deadline);
}

void reading_add_turn(struct profile *profile, struct turn turn)
{
    vec_push(&profile->turns, turn);
    if (turn.kind == TURN_ON && !profile->setup->period)
        profile->finding_since = turn.time;
}

bool reading_needs_events(const struct profile *profile)
{
    return profile->finding_since && monotonic_now() < profile->finding_since + LONGEST_FINDING;
}

static void move_to(struct profile *profile, uint64_t time)
{
    time = MIN(time, profile->end);
    while (profile->turns.count && profile->turns.items->time <= time) {
        const struct turn turn = *profile->turns.items;
        profile->turns.count--;
        memmove(profile->turns.items, profile->turns.items + 1, vec_bytes(&profile->turns));
        profile->read_up_to = MAX(profile->read_up_to, turn.time);
        take_turn(profile, &turn);
    }
    profile->read_up_to = MAX(profile->read_up_to, time);
    if (profile->read_up_to >= profile->sent_at + (profile->setup->period ? WINDOW_ON_CPU : WINDOW_OFF_CPU) ||
        charges_are_many(&profile->threads.charges))
        send(profile);
}

/* Any thread may have woken unseen, so no wait that is under way can be charged. */
static void take_loss(struct profile *profile, const struct observation *seen)
{
    profile->losses.in_rings += seen->lost;
    if (profile->setup->period || seen->lost_only_stacks)
        return;
    threads_lose_track(&profile->threads, 0);
    profile->lost_track_at = seen->time;
}

static void take(struct profile *profile, const struct observation *seen)
{
    const bool of_process = seen->pid == seen->tid;
    if (seen->kind == SEEN_LOSS)
        return take_loss(profile, seen);
    profile->losses.throttled += seen->kind == SEEN_THROTTLE;
    if (seen->pid <= 0 || seen->tid <= 0 || seen->pid == profile->own_pid ||
        (seen->time > profile->end && seen->kind == SEEN_STACK))
        return;
    if (seen->kind == SEEN_BIRTH && of_process && profile->roster->kind == ROSTER_FAMILY)
        roster_add(profile->roster, seen->pid);
    if (seen->kind == SEEN_MAPPING || (of_process && (seen->kind == SEEN_BIRTH || seen->kind == SEEN_EXIT)))
        spaces_tell(profile->threads.stacks.spaces, &seen->news);
    profile->samples += seen->kind == SEEN_STACK;
    profile->exits += seen->kind == SEEN_EXIT;
    threads_take(&profile->threads, seen);
}

/* Each thread that exits leaves half a period unsampled, on average. That matters from a tenth of the whole.
 */
static void choose_pace(struct profile *profile)
{
    if (profile->exits > 1 && 5 * profile->exits > profile->samples - profile->samples_reviewed)
        profile->quick_until = profile->read_up_to + SECOND;
    sampler_quicken(&profile->sampler, profile->read_up_to < profile->quick_until);
    profile->exits = 0;
    profile->samples_reviewed = profile->samples;
}

static void review(struct profile *profile)
{
    if (profile->read_up_to < profile->reviewed_at + REVIEW_PERIOD)
        return;
    profile->reviewed_at = profile->read_up_to;
    if (profile->lost_track_at && !profile->threads.is_blind)
        find_waiting(profile, profile->lost_track_at);
    choose_pace(profile);
    threads_review(&profile->threads, profile->read_up_to);
}

bool reading_step(struct profile *profile)
{
    const uint64_t deadline = monotonic_now() + SLICE;
    struct observation seen;
    bool has_more = true;
    perf_rings_gather(&profile->sampler.rings);
    while (!output_is_full(&profile->output) && monotonic_now() < deadline &&
           (has_more = sampler_next(&profile->sampler, &seen))) {
        move_to(profile, seen.time);
        take(profile, &seen);
    }
    if (!has_more)
        move_to(profile, profile->sampler.rings.horizon);
    review(profile);
    if (!threads_look(&profile->threads, monotonic_now() + SLICE))
        has_more = true;
    else if (profile->read_up_to >= profile->finding_since && !profile->threads.is_blind)
        profile->finding_since = 0;
    profile->view->operations->advance(profile->view, profile->read_up_to);
    output_flush(&profile->output);
    return !has_more;
}

/* The kernel tells of a loss only with the next record that fits, so it is asked about the last. */
void reading_finish(struct profile *profile, uint64_t off_at)
{
    profile->losses.in_rings = MAX(profile->losses.in_rings, sampler_tally(&profile->sampler).lost);
    profile->threads.is_blind = true;
    if (profile->view->room)
        threads_charge_waits(&profile->threads, off_at);
    send(profile);
}
