/* Which of a flight recorder's rings a thread writes to. See struct flight_ring for a ring's life. */
#pragma once

#include "engine/bpf/syscalls/members.bpf.h"

ALWAYS_INLINE uint64_t id_of(const struct cgroup *cgroup)
{
    return BPF_CORE_READ(cgroup, kn, id);
}

/* In a pod, the cgroups that a container makes below its own count as that. */
ALWAYS_INLINE const struct cgroup *owning_cgroup(const struct task_struct *task)
{
    const struct cgroup *own = BPF_CORE_READ(calling(task), cgroups, dfl_cgrp), *cgroup = own;
#pragma nounroll
    for (int level = 0; settings.ring_owner == RINGS_BY_CONTAINER && level < CGROUP_DEPTH; level++) {
        const struct cgroup_subsys_state *state = BPF_CORE_READ(cgroup, self.parent);
        if (!state)
            break;
        const struct cgroup *parent = BPF_CORE_READ(state, cgroup);
        if (id_of(parent) == status.cgroup)
            return cgroup;
        cgroup = parent;
    }
    return own;
}

ALWAYS_INLINE uint32_t known_ring(uint64_t owner)
{
    const uint32_t *index = bpf_map_lookup_elem(&owners, &owner);
    return index ? *index : 0;
}

/* Of two threads that come at once, the later gives its ring back. */
ALWAYS_INLINE uint32_t take_ring(uint64_t owner, const struct cgroup *cgroup)
{
    uint32_t index = 0;
    if (!status.rings_offered || bpf_map_pop_elem(&offers, &index) != 0)
        return known_ring(owner);
    volatile struct flight_ring *ring = bpf_map_lookup_elem(&rings, &index);
    if (!ring)
        return 0;
    ring->owner = 0;
    ring->base = ring->head;
    ring->execs = ring->init_execs = 0;
    ring->state = RING_IN_USE;
    bpf_probe_read_kernel_str((char *)ring->name, sizeof ring->name, BPF_CORE_READ(cgroup, kn, name));
    if (bpf_map_update_elem(&owners, &owner, &index, BPF_NOEXIST) != 0) {
        bpf_map_push_elem(&offers, &index, 0);
        return known_ring(owner);
    }
    ring->owner = owner;
    __sync_fetch_and_add(&status.rings_offered, -1);
    return index;
}

/* The slow way. It is not static, so that the verifier checks it once and not at each call. A zombie can
 * still be sent a signal after its cgroup has gone, and must not take a ring that nothing would give back. */
__attribute__((noinline)) int find_ring(uint32_t pid, uint64_t task)
{
    const struct cgroup *cgroup = owning_cgroup((const struct task_struct *)task);
    const uint64_t owner = settings.ring_owner == RINGS_BY_PID ? pid : id_of(cgroup);
    uint32_t index = known_ring(owner);
    if (index || !(BPF_CORE_READ(cgroup, self.flags) & CSS_ONLINE))
        return (int)index;
    index = take_ring(owner, cgroup);
    struct flight_ring *first = index || !status.on ? NULL : bpf_map_lookup_elem(&rings, &index);
    if (first)
        first->state = RING_SHARED;
    return (int)index;
}

/* `other` is a task, or NULL for the running one. */
ALWAYS_INLINE struct flight_ring *ring_for(uint32_t pid, const struct task_struct *other)
{
    uint32_t index = 0;
    if (settings.rings > 1 && !other)
        index = known_ring(settings.ring_owner == RINGS_BY_PID ? pid : bpf_get_current_cgroup_id());
    if (settings.rings > 1 && !index)
        index = (uint32_t)find_ring(pid, other ? (uint64_t)other : bpf_get_current_task());
    return bpf_map_lookup_elem(&rings, &index);
}

/* False if the cgroup had none. */
ALWAYS_INLINE bool desert_ring(uint64_t owner)
{
    const uint32_t index = known_ring(owner);
    struct flight_ring *ring = index ? bpf_map_lookup_elem(&rings, &index) : NULL;
    if (!ring || bpf_map_delete_elem(&owners, &owner) != 0)
        return false;
    ring->state = RING_DESERTED;
    return true;
}
