/* Getting events onto every thread of the target. */
#include "base/clock.h"
#include "run/profile/state.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/resource.h>
#include <unistd.h>

enum {
    MOST_PASSES = 8
};

static void allow_descriptors(void)
{
    struct rlimit limit;
    if (getrlimit(RLIMIT_NOFILE, &limit) == 0)
        setrlimit(RLIMIT_NOFILE, &(struct rlimit){limit.rlim_max, limit.rlim_max});
}

static enum heirs heirs_in(const struct roster *roster)
{
    return roster->kind == ROSTER_PIDS      ? HEIRS_THREADS
           : roster->kind == ROSTER_PROGRAM ? HEIRS_THREADS_UNTIL_EXEC
                                            : HEIRS_DESCENDANTS;
}

/* A thread that starts meanwhile inherits events only if its parent has them already, so the list is read
 * until it holds nothing new. Returns 0 or an errno value. */
static int cover_threads(struct profile *profile, const struct roster_member *member)
{
    CLEANUP(table_free) struct table covered = {0};
    struct pid_list threads = {0};
    int failure = 0;
    for (size_t pass = 0, before = SIZE_MAX; pass < MOST_PASSES && covered.count != before; pass++) {
        before = covered.count;
        threads.count = 0;
        procfs_list_threads(member->pid, &threads);
        vec_each (tid, &threads) {
            if (failure || table_get(&covered, (uint64_t)*tid))
                continue;
            table_put(&covered, (uint64_t)*tid, profile);
            failure = sampler_add_thread(&profile->sampler, *tid, heirs_in(profile->roster), member->is_held);
            failure = failure == ESRCH ? 0 : failure;
        }
    }
    vec_free(&threads);
    return failure;
}

/* The roster has not read the vitals of a process that it heard a member fork. */
static bool has_inherited(const struct profile *profile, const struct roster_member *member)
{
    const enum roster_kind kind = profile->roster->kind;
    return profile->start && (kind == ROSTER_FAMILY ||
                              (kind == ROSTER_CGROUP && !profile->covers_many && !member->vitals.born));
}

static bool admit(struct profile *profile, struct roster_member *member, struct error *error)
{
    member->is_admitted = true;
    if (has_inherited(profile, member))
        return true;
    const int failure = profile->covers_many ? 0 : cover_threads(profile, member);
    char what[64];
    snprintf(what, sizeof what, "profile process %d", member->pid);
    if (failure)
        return sample_source_refusal(what, failure, error);
    if (!member->is_held)
        spaces_list(profile->threads.stacks.spaces, member->pid);
    if (profile->start)
        reading_add_turn(profile, (struct turn){TURN_ARRIVAL, monotonic_now(), member->pid});
    return true;
}

/* Where perf events know no such cgroup, or this user may not watch one, its processes are taken one by one.
 */
static void cover_cgroup(struct profile *profile)
{
    CLEANUP(close_fd) int folder = open(profile->roster->path, O_RDONLY | O_CLOEXEC);
    profile->covers_many = folder >= 0 && !sampler_add_many(&profile->sampler, folder);
}

static bool cover_machine(struct profile *profile, struct error *error)
{
    const int failure = sampler_add_many(&profile->sampler, -1);
    profile->covers_many = true;
    return !failure || sample_source_refusal("profile the whole machine", failure, error);
}

bool coverage_begin(struct profile *profile, struct error *error)
{
    struct roster *roster = profile->roster;
    allow_descriptors();
    if (!sampler_open(&profile->sampler, error) ||
        (roster->kind == ROSTER_EVERYTHING && !cover_machine(profile, error)))
        return false;
    if (roster->kind == ROSTER_CGROUP)
        cover_cgroup(profile);
    if (roster->kind == ROSTER_PROGRAM || (roster->kind == ROSTER_CGROUP && !profile->covers_many))
        roster_listen(roster, roster->kind == ROSTER_PROGRAM);
    /* A process that is forked meanwhile may inherit nothing. */
    for (size_t pass = 0, before = SIZE_MAX; pass < MOST_PASSES && roster->ever != before; pass++) {
        before = roster->ever;
        vec_each (member, &roster->members)
            if (!(*member)->is_admitted && !(*member)->is_gone && !admit(profile, *member, error))
                return false;
        if (!targets_command(profile->setup->targets))
            roster_poll(roster);
    }
    return true;
}

void coverage_update(struct profile *profile, uint64_t now)
{
    struct roster *roster = profile->roster;
    struct error error;
    if (roster->kind == ROSTER_PIDS || (roster->kind == ROSTER_EVERYTHING && profile->setup->period))
        return;
    roster_update(roster, now);
    if (roster->has_moved && roster->kind == ROSTER_CGROUP && profile->covers_many) {
        sampler_clear(&profile->sampler);
        cover_cgroup(profile);
    }
    roster->has_moved = false;
    vec_each (each, &roster->members) {
        struct roster_member *member = *each;
        if (member->is_gone && member->is_admitted && roster->kind >= ROSTER_CGROUP)
            reading_add_turn(profile, (struct turn){TURN_DEPARTURE, monotonic_now(), member->pid});
        else if (!member->is_gone && !member->is_admitted && !admit(profile, member, &error) &&
                 !profile->refused++)
            say_error(&error);
    }
    roster_settle(roster);
}
