/* Where news of executable mappings comes from: /proc, and the kernel's reports as they are made. */
#pragma once

#include "base/vec.h"

#include <stdbool.h>
#include <sys/types.h>

struct mapping_news {
    pid_t pid;
    pid_t parent; /* if not 0, the only news is that `pid` was forked from it */
    uint64_t start, end, offset, device, inode;
    const char *path; /* valid during the call that tells of it */
};

typedef void mapping_listener(void *context, const struct mapping_news *news);

/* Tells of what the process has mapped now: nothing, if it is gone. */
void mapping_feed_list(pid_t pid, mapping_listener *listener, void *context);

/* A zeroed one is ready. */
struct mapping_feed {
    struct perf_event_mmap_page **rings; /* for each CPU; NULL where there is none */
    int *ring_events;
    size_t cpus;
    VEC(int) events;
};

/* Asks for reports on a process and on the threads and children that it makes, as far as the kernel allows.
 */
void mapping_feed_follow(struct mapping_feed *feed, pid_t pid);
/* Tells of what was reported since the last call, oldest first. */
void mapping_feed_drain(struct mapping_feed *feed, mapping_listener *listener, void *context);
void mapping_feed_close(struct mapping_feed *feed);
