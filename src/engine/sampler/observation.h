/* What the sampler has seen. It lasts until the next one. */
#pragma once

#include "engine/sampler/rings.h"
#include "target/spaces.h"

enum {
    THREAD_NAME_SIZE = 16
};

enum observation_kind {
    SEEN_NOTHING,
    SEEN_STACK,
    SEEN_SWITCH_OUT,
    SEEN_PREEMPTION,
    SEEN_SWITCH_IN,
    SEEN_MAPPING,
    SEEN_BIRTH, /* of a thread or a process, to `parent` */
    SEEN_NAME,
    SEEN_EXEC, /* with a new name */
    SEEN_EXIT,
    SEEN_LOSS,     /* of `lost` records */
    SEEN_THROTTLE, /* the kernel takes no samples until its next tick */
};

struct observation {
    enum observation_kind kind;
    uint64_t time, event, period; /* the last in the unit of the event */
    pid_t pid, tid, parent_pid, parent_tid;
    struct mapping_news news; /* for a mapping, or the birth of a process */
    char name[THREAD_NAME_SIZE];
    uint64_t lost;
    bool lost_only_stacks;

    const uint64_t *kernel; /* the instruction pointer, and then return addresses */
    size_t kernel_count;
    struct stack_sample user; /* without `registers` if the thread has no user space */
    uint64_t registers[REG_COUNT];
};

void observation_read(const struct queued *record, struct observation *out);
