/* Whether a thread belongs to the target. Every process on the machine asks this twice in each system call,
 * so the answer is a bit, which is kept up to date at each fork and exec; or else a few loads, for a cgroup.
 */
#pragma once

#include "engine/bpf/syscalls/maps.bpf.h"

#include "engine/bpf/identity.bpf.h"
#include "engine/bpf/syscalls/kernel_types.h"

enum {
    CGROUP_DEPTH = 32
};

ALWAYS_INLINE uint64_t *word_of(uint32_t pid)
{
    return &status.members[clamp_to(pid / 64, MOST_PIDS / 64 - 1)];
}

ALWAYS_INLINE bool has_bit(uint32_t pid)
{
    return *(volatile uint64_t *)word_of(pid) >> pid % 64 & 1;
}

ALWAYS_INLINE void set_bit(uint32_t pid, bool is_member)
{
    if (is_member && pid)
        __sync_fetch_and_or(word_of(pid), 1UL << pid % 64);
    else if (has_bit(pid))
        __sync_fetch_and_and(word_of(pid), ~(1UL << pid % 64));
}

/* The pid of the running thread's process if that is a member, else 0. */
ALWAYS_INLINE uint32_t member_pid(const struct task_struct *task)
{
    if (settings.admits_cgroup) {
        const struct cgroup *cgroup = calling(task)->cgroups->dfl_cgrp;
#pragma nounroll
        for (int level = 0; cgroup->kn->id != status.cgroup; level++) {
            const struct cgroup_subsys_state *parent = cgroup->self.parent;
            if (!parent || level == CGROUP_DEPTH)
                return 0;
            cgroup = parent->cgroup;
        }
    }
    find_pid_namespace();
    const uint32_t pid = pid_of(task);
    return (settings.admits_cgroup || settings.admits_all ? pid != settings.own_pid : has_bit(pid)) ? pid : 0;
}

/* The functions below are for a task that a tracepoint names, of whose type the verifier knows nothing. */

ALWAYS_INLINE uint32_t tid_of_other(const struct task_struct *task)
{
    if (!settings.pid_namespace)
        return (uint32_t)BPF_CORE_READ(task, pid);
    const struct pid *pid = BPF_CORE_READ(task, thread_pid);
    const struct upid *id = id_at_level(pid, status.pid_level);
    return BPF_CORE_READ(pid, level) >= status.pid_level &&
                   (uint64_t)BPF_CORE_READ(id, ns) == status.pid_namespace
               ? (uint32_t)BPF_CORE_READ(id, nr)
               : 0;
}

ALWAYS_INLINE bool is_init(const struct task_struct *task)
{
    const struct pid *pid = BPF_CORE_READ(task, group_leader, thread_pid);
    const struct upid *id = id_at_level(pid, BPF_CORE_READ(pid, level));
    return BPF_CORE_READ(id, nr) == 1;
}

ALWAYS_INLINE uint32_t member_pid_of_other(const struct task_struct *task)
{
    if (settings.admits_cgroup) {
        const struct cgroup *cgroup = BPF_CORE_READ(calling(task), cgroups, dfl_cgrp);
#pragma nounroll
        for (int level = 0; BPF_CORE_READ(cgroup, kn, id) != status.cgroup; level++) {
            const struct cgroup_subsys_state *parent = BPF_CORE_READ(cgroup, self.parent);
            if (!parent || level == CGROUP_DEPTH)
                return 0;
            cgroup = BPF_CORE_READ(parent, cgroup);
        }
    }
    const uint32_t pid = tid_of_other(BPF_CORE_READ(task, group_leader));
    return (settings.admits_cgroup || settings.admits_all ? pid != settings.own_pid : has_bit(pid)) ? pid : 0;
}
