/* What a tree of processes has used so far, from /proc. */
#pragma once

#include "target/procfs.h"

enum traffic_kind {
    TRAFFIC_READ, /* through system calls, from files, pipes and the like */
    TRAFFIC_WRITTEN,
    TRAFFIC_DISK_READ,
    TRAFFIC_DISK_WRITTEN,
    TRAFFIC_KINDS
};

struct usage {
    uint64_t user, system; /* nanoseconds; of a live process, only to the clock tick */
    uint64_t cpu;          /* their sum, more finely */
    uint64_t traffic[TRAFFIC_KINDS];
    uint64_t memory; /* resident now */
    size_t processes;
};

/* The bytes that a process and the children that it has waited for have moved. Returns how many this call
 * itself read, or 0 if the kernel does not tell. */
size_t traffic_read(pid_t pid, uint64_t traffic[TRAFFIC_KINDS]);
/* Appends them, each after its parent. */
void descendants_list(pid_t root, struct pid_list *out);
/* Adds the descendants of `root`, with all that they have waited for. */
void usage_add_descendants(struct usage *usage, pid_t root);
