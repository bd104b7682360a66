/* What the sampler's perf events put in their records. */
#pragma once

#include <linux/perf_event.h>
#include <stdint.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

/* It follows the header of a sample, and ends any other record. */
struct record_trailer {
    uint32_t pid, tid;
    uint64_t time, event;
};

enum {
    /* Indices of words in a sample. After the calls come an ABI, the registers, a size and the stack. */
    SAMPLE_PERIOD = 4,
    SAMPLE_CALL_COUNT,
    SAMPLE_CALLS,

    SAMPLED_REGISTERS = 17,
    SAMPLED_REGISTER_MASK = 0xff01ff, /* the general ones, and the instruction pointer */
};

#define IDENTITY_FIELDS (PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_ID)
#define STACK_FIELDS \
    (PERF_SAMPLE_PERIOD | PERF_SAMPLE_CALLCHAIN | PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER)

/* Of an event that is off, and needs no privilege. */
static inline struct perf_event_attr layout_attributes(uint32_t type, uint64_t config)
{
    return (struct perf_event_attr){.type = type,
                                    .size = sizeof(struct perf_event_attr),
                                    .config = config,
                                    .sample_type = IDENTITY_FIELDS,
                                    .disabled = 1,
                                    .exclude_kernel = 1,
                                    .exclude_hv = 1,
                                    .sample_id_all = 1,
                                    .use_clockid = 1,
                                    .clockid = CLOCK_MONOTONIC};
}

static inline int perf_open(const struct perf_event_attr *attributes, int subject, int cpu,
                            unsigned long flags)
{
    return (int)syscall(SYS_perf_event_open, attributes, subject, cpu, -1, flags | PERF_FLAG_FD_CLOEXEC);
}
