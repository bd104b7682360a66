/* Where news of processes and their executable mappings comes from: /proc, and the kernel's reports as they
 * are made. */
#pragma once

#include "base/vec.h"

#include <stdbool.h>
#include <sys/types.h>

enum news_kind {
    NEWS_MAPPING,
    NEWS_FORK,
    NEWS_EXEC,
    NEWS_EXIT, /* of one thread */
    NEWS_LOST, /* some news was, of any process */
};

struct mapping_news {
    enum news_kind kind;
    pid_t pid, parent, thread;
    uint64_t start, end, offset, device, inode;
    const char *path; /* valid during the call that tells of it */
};

typedef void mapping_listener(void *context, const struct mapping_news *news);

/* Tells of what the process has mapped now: nothing, if it is gone. */
void mapping_feed_list(pid_t pid, mapping_listener *listener, void *context);

/* Reads a whole PERF_RECORD_MMAP2, into which the result points. */
bool mapping_news_read(const void *record, struct mapping_news *out);

/* A zeroed one is ready. */
struct mapping_feed {
    struct perf_event_mmap_page **rings; /* for each CPU; NULL where there is none */
    int *ring_events;
    size_t cpus;
    VEC(int) events;
    bool wakes;  /* set this before following anything, to get a `wake_fd` */
    int wake_fd; /* once there are `rings`: readable when there is news */
};

/* Asks for reports on a process and on the threads and children that it makes. False unless the kernel allows
 * all of that. */
bool mapping_feed_follow(struct mapping_feed *feed, pid_t pid);
/* The same for all in the version 2 cgroup that this descriptor is of; or, with -1, for the whole machine. */
bool mapping_feed_follow_many(struct mapping_feed *feed, int cgroup);
/* Tells of what was reported since the last call, oldest first. */
void mapping_feed_drain(struct mapping_feed *feed, mapping_listener *listener, void *context);
/* Call it when `wake_fd` was readable, before draining. */
void mapping_feed_rearm(struct mapping_feed *feed);
void mapping_feed_close(struct mapping_feed *feed);
