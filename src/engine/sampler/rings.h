/* The rings that perf events write to, and a thread that empties them into a queue. Reading a large file's
 * debug data, or a stalled output, then loses nothing for a good while. */
#pragma once

#include "base/vec.h"

#include <linux/perf_event.h>
#include <pthread.h>
#include <stdbool.h>

/* A copy of one of the kernel's records. A sample lacks the part of its stack that was not filled. */
struct queued {
    uint64_t time, serial;
    uint32_t ring, size;
    uint64_t words[];
};

struct queue {
    VEC_FIELDS(struct queued *);
};

struct perf_ring {
    int cpu;
    int owner; /* negative for a CPU that is offline */
    struct perf_event_mmap_page *page;
    size_t mapped;
};

struct ring_tally {
    uint64_t samples, dropped; /* all that were read; and those of them for which the queue had no room */
    uint64_t stack_bytes, others;
};

/* A zeroed one can be closed. */
struct perf_rings {
    VEC(struct perf_ring) all;
    struct queue sorted;
    size_t taken;     /* of `sorted` */
    uint64_t horizon; /* every earlier record is in `sorted`, or was taken */
    uint64_t serial;
    pthread_t reader;
    bool has_reader, stops;
    size_t queued_bytes;

    pthread_mutex_t lock; /* for the rest */
    struct queue arrived;
    uint64_t arrived_up_to;
    struct ring_tally tally;
};

/* Appends a ring of `size` bytes, a power of two, for each CPU. Returns 0 or an errno value. */
int perf_rings_add(struct perf_rings *rings, size_t cpus, size_t size);
int perf_rings_start(struct perf_rings *rings);
/* Ends the thread, after a last look. */
void perf_rings_stop(struct perf_rings *rings);
/* Takes in what the thread has read, and moves the `horizon`. */
void perf_rings_gather(struct perf_rings *rings);
/* The oldest record before the horizon, or NULL. Give it back with perf_rings_release. */
struct queued *perf_rings_take(struct perf_rings *rings);
void perf_rings_release(struct perf_rings *rings, struct queued *record);
struct ring_tally perf_rings_tally(struct perf_rings *rings);
void perf_rings_close(struct perf_rings *rings);
