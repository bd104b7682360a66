/* The programs of a switchboard: see switchboard.h. */
#pragma once

#include "engine/bpf/syscalls/members.bpf.h"

/* By a pod's cgroup. */
SIZED_MAP(lines, BPF_MAP_TYPE_HASH, uint64_t, struct switchboard_line, __uint(max_entries, MOST_LINES););
SIZED_MAP(relays, BPF_MAP_TYPE_PROG_ARRAY, uint32_t, uint32_t, __uint(max_entries, MOST_LINES *CALL_ENDS););
/* Only this recorder has it open, so the kernel empties it however the recorder ends. A relay that is left
 * behind then leads nowhere, and holds neither its programs nor its rings. */
SIZED_MAP(receivers, BPF_MAP_TYPE_PROG_ARRAY, uint32_t, uint32_t, __uint(max_entries, CALL_ENDS););

ALWAYS_INLINE int put_through(void *context, enum call_end end)
{
#pragma nounroll
    for (int level = 1; level < CGROUP_DEPTH; level++) {
        const uint64_t cgroup = bpf_get_current_ancestor_cgroup_id(level);
        if (!cgroup)
            break;
        const struct switchboard_line *line = bpf_map_lookup_elem(&lines, &cgroup);
        if (line)
            bpf_tail_call(context, &relays, line->number * CALL_ENDS + end);
    }
    return 0;
}

SEC("raw_tp/sys_enter")
int switch_entry(void *context)
{
    return put_through(context, CALL_ENTRY);
}

SEC("raw_tp/sys_exit")
int switch_exit(void *context)
{
    return put_through(context, CALL_EXIT);
}

SEC("raw_tp/sys_enter")
int relay_entry(void *context)
{
    bpf_tail_call(context, &receivers, CALL_ENTRY);
    return 0;
}

SEC("raw_tp/sys_exit")
int relay_exit(void *context)
{
    bpf_tail_call(context, &receivers, CALL_EXIT);
    return 0;
}
