/* The kernel's performance counters, for a command and its descendants. */
#pragma once

#include "binary/location.h"

enum counter_kind {
    COUNTER_TASK_CLOCK,
    COUNTER_SWITCHES,
    COUNTER_MIGRATIONS,
    COUNTER_FAULTS,
    COUNTER_CYCLES,
    COUNTER_INSTRUCTIONS,
    COUNTER_BRANCHES,
    COUNTER_BRANCH_MISSES,
    COUNTER_CACHE_REFERENCES,
    COUNTER_CACHE_MISSES,
    COUNTER_KINDS
};

struct counter {
    int fd;
    enum absence absence;
    bool is_user_only; /* what happens in the kernel may not be counted */
    uint64_t value;
    double share; /* of the time for which it had the hardware; `value` is scaled up to the whole */
};

const char *counter_name(enum counter_kind kind);
/* They count nothing in the caller, but in each of its future descendants, from the first exec. */
void counters_open(struct counter counters[COUNTER_KINDS]);
void counter_read(struct counter *counter);
void counters_close(struct counter counters[COUNTER_KINDS]);
/* Sets the value from a count that was made in `running` of the `enabled` nanoseconds. */
void counter_scale(struct counter *counter, uint64_t count, uint64_t enabled, uint64_t running);
