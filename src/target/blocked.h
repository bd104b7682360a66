/* A look at a thread that is blocked, through /proc. It does not disturb the thread. */
#pragma once

#include "base/text.h"
#include "target/spaces.h"

/* A zeroed one is ready, and can be used again. */
struct blocked_thread {
    struct stack_sample user;
    uint64_t registers[REG_COUNT];
    struct text bytes;
    struct text kernel; /* a line for each function, innermost first; empty without privilege */
};

enum look {
    LOOK_NOT_BLOCKED, /* or gone */
    LOOK_BLOCKED,
    LOOK_DENIED, /* it is blocked, but this user may not see where */
};

/* It may wake meanwhile: the caller must find that out. */
enum look blocked_thread_read(struct blocked_thread *thread, pid_t pid, pid_t tid);
void blocked_thread_free(struct blocked_thread *thread);
