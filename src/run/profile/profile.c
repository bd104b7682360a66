#include "base/clock.h"
#include "run/profile/state.h"
#include "run/signals.h"

#include <errno.h>
#include <poll.h>
#include <unistd.h>

enum {
    GRACE_MS = 1000,           /* for a launched command to end by itself, once profiling has */
    READER_PATIENCE_MS = 5000, /* for a stalled reader, after a signal */
    IDLE_PAUSE_MS = 20,
    THRIFTY_PAUSE_MS = 2, /* while the budget is running out */
    FIXED_WAITS = 3,
};

/* What a launched command leaves running is profiled for this much longer. */
#define AFTERMATH (500 * MILLISECOND)

static bool wants_more(const struct profile *profile)
{
    return profile->view->room && !profile->output.failure;
}

/* Sleeps until there may be something to do. False once the last process that was named is gone. */
static bool wait_for_work(struct profile *profile, struct pollfd *waits, int pause)
{
    struct targets *targets = profile->setup->targets;
    bool any_left = !targets->all.count;
    waits[0] = (struct pollfd){.fd = profile->signals, .events = POLLIN};
    waits[1] =
        (struct pollfd){.fd = profile->output.fd, .events = profile->output.pending.length ? POLLOUT : 0};
    waits[2] = (struct pollfd){.fd = roster_wake_fd(profile->roster), .events = POLLIN};
    for (size_t i = 0; i < targets->all.count; i++)
        waits[FIXED_WAITS + i] = (struct pollfd){
            .fd = targets->all.items[i].exited ? -1 : targets->all.items[i].process.pidfd, .events = POLLIN};
    poll(waits, FIXED_WAITS + targets->all.count, pause);
    profile->interrupted |= waits[0].revents && signals_take(profile->signals);
    if (waits[1].revents & (POLLERR | POLLHUP))
        profile->output.failure = EPIPE;
    if (waits[2].revents)
        mapping_feed_rearm(&profile->roster->feed);
    for (size_t i = 0; i < targets->all.count; i++) {
        struct target *target = &targets->all.items[i];
        if (waits[FIXED_WAITS + i].revents && !target->process.command && !profile->setup->quiet)
            say("process %d has exited", target->process.pid);
        target->exited |= waits[FIXED_WAITS + i].revents != 0;
        any_left |= !target->exited;
    }
    return any_left;
}

static size_t count_living(const struct roster *roster)
{
    size_t count = 0;
    vec_each (member, &roster->members)
        count += procfs_vitals((*member)->pid, &(struct vitals){0});
    return count;
}

/* `orphaned_at` is when the last process that was named exited, or 0. The records up to then tell of any
 * children that it left. */
static bool is_deserted(const struct profile *profile, uint64_t orphaned_at)
{
    const struct targets *targets = profile->setup->targets;
    if (targets_are_gone(targets)) {
        if (!profile->setup->quiet)
            say("the %s has stopped", targets->mortal);
        return true;
    }
    return orphaned_at && (profile->roster->kind == ROSTER_PIDS ||
                           (profile->read_up_to > orphaned_at && !count_living(profile->roster)) ||
                           (targets_command(targets) && monotonic_now() > orphaned_at + AFTERMATH));
}

static void watch(struct profile *profile)
{
    struct pollfd *waits = allocate_zeroed(FIXED_WAITS + profile->setup->targets->all.count, sizeof *waits);
    uint64_t orphaned_at = 0;
    for (uint64_t now; wants_more(profile) && !profile->interrupted &&
                       (now = monotonic_now()) < profile->end && !is_deserted(profile, orphaned_at);) {
        bursts_keep_budget(profile, now);
        coverage_update(profile, now);
        const bool is_behind = !reading_step(profile) && !output_is_full(&profile->output);
        const int pause = is_behind                                          ? 0
                          : profile->was_throttled && profile->sampler.is_on ? THRIFTY_PAUSE_MS
                                                                             : IDLE_PAUSE_MS;
        if (!wait_for_work(profile, waits, pause) && !orphaned_at)
            orphaned_at = monotonic_now();
    }
    free(waits);
}

static void stop(struct profile *profile, int patience)
{
    const uint64_t now = monotonic_now();
    profile->threads.end = profile->end = MIN(profile->end, now);
    while (profile->sampler.is_on && reading_needs_events(profile) && wants_more(profile) &&
           !output_is_full(&profile->output))
        poll(NULL, 0, reading_step(profile) ? THRIFTY_PAUSE_MS : 0);
    if (!profile->sampler.is_on)
        profile->off_time += profile->end - MIN(profile->end, profile->switched_at);
    const uint64_t off_at = monotonic_now();
    sampler_switch(&profile->sampler, false);
    perf_rings_stop(&profile->sampler.rings);
    while (wants_more(profile) && (!reading_step(profile) || profile->read_up_to < profile->end))
        output_drain(&profile->output, patience, profile->signals);
    reading_finish(profile, off_at);
}

static void part_with_command(const struct profile *profile, struct process *command, int *status)
{
    if (!process_wait(command, GRACE_MS))
        return say("process %d runs on, unprofiled", command->pid);
    *status = command->status;
    const size_t left = count_living(profile->roster);
    if (left && !profile->interrupted)
        say("the command left %zu process%s running, now unprofiled", left, left == 1 ? "" : "es");
}

static void conclude(struct profile *profile, int *status)
{
    profile->interrupted |= signals_take(profile->signals);
    const int patience = profile->interrupted ? READER_PATIENCE_MS : -1;
    stop(profile, patience);
    const uint64_t spent = sampler_cost(&profile->sampler, perf_rings_tally(&profile->sampler.rings));
    const struct probe_summary probe = {profile_probe_name(profile), profile->samples,
                                        bursts_watched(profile)};
    const struct run_summary summary = {profile->lost,
                                        (double)spent / (double)MAX(profile->end - profile->start, 1),
                                        &probe,
                                        .probe_count = 1,
                                        .duration = profile->end - profile->start,
                                        .target_gone = targets_are_gone(profile->setup->targets)};
    profile->view->operations->finish(profile->view, &summary);
    output_drain(&profile->output, patience, profile->signals);
    if (profile->output.failure && profile->output.failure != EPIPE)
        return;
    if (targets_command(profile->setup->targets))
        part_with_command(profile, targets_command(profile->setup->targets), status);
    notices_conclude(profile, &summary);
}

static bool sample(struct profile *profile, int *status, struct error *error)
{
    const struct profile_setup *setup = profile->setup;
    struct process *command = targets_command(setup->targets);
    reading_prepare(profile);
    struct run_start start = targets_describe(setup->targets, setup->argv);
    start.probe_count = 1;
    start.profile = (struct profile_style){setup->top, !setup->period};
    profile->view->room = setup->count ? setup->count : UINT64_MAX;
    profile->view->quiet = setup->quiet;
    profile->view->operations->start(profile->view, &start);
    if (command)
        profile->sampler.is_on = true; /* by its exec */
    else
        sampler_switch(&profile->sampler, true);
    profile->start = profile->read_up_to = profile->sent_at = monotonic_now();
    profile->threads.end = profile->end = setup->duration ? profile->start + setup->duration : UINT64_MAX;
    reading_add_turn(profile, (struct turn){.kind = TURN_ON, .time = profile->start});
    /* Not before: a reader takes the start record for the sign that sampling is on. */
    output_flush(&profile->output);
    if (!setup->quiet)
        notices_announce(profile);
    if (command && !process_release(command, error))
        return false;
    watch(profile);
    conclude(profile, status);
    return true;
}

static bool open_and_sample(struct profile *profile, int *status, struct error *error)
{
    const struct profile_setup *setup = profile->setup;
    /* The output is opened last, so that a run that cannot start does not empty an earlier one's file. */
    if (!sampler_plan(&profile->sampler, setup->period, error) || !targets_start(setup->targets, error) ||
        !coverage_begin(profile, error) ||
        (targets_command(setup->targets) && !signals_allow_launch(profile->signals, error)) ||
        !output_open(&profile->output, setup->showing.output, error))
        return false;
    profile->view = showing_view(&setup->showing, &profile->output);
    const bool ok = sample(profile, status, error);
    profile->view->operations->close(profile->view);
    return output_close(&profile->output, ok ? error : &(struct error){0}) && ok;
}

bool profile_run(const struct profile_setup *setup, int *status, struct error *error)
{
    struct profile profile = {
        .setup = setup,
        .roster = &setup->targets->roster,
        .threads = {.stacks = {spaces_new(&setup->targets->files), .off_cpu = !setup->period},
                    .is_blind = true},
        .own_pid = getpid(),
        .signals = signals_catch(error),
    };
    const bool ok = profile.signals >= 0 && open_and_sample(&profile, status, error);
    sampler_close(&profile.sampler);
    threads_free(&profile.threads);
    spaces_free(profile.threads.stacks.spaces);
    vec_free(&profile.turns);
    close_fd(&profile.signals);
    return ok;
}
