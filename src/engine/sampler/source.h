/* What triggers samples on this machine, and how much of them this user may see. */
#pragma once

#include "base/error.h"

#include <linux/perf_event.h>
#include <stdint.h>

struct sample_source {
    struct perf_event_attr attributes;
    const char *name;
    uint64_t interrupt_cost; /* in nanoseconds, as measured on glim itself; 0 for a context switch */
    bool counts_time;        /* so its count is the CPU time of what it watches */
    bool sees_kernel;
};

/* A sample for each `period` nanoseconds on a CPU; or with 0, at each context switch. */
bool sample_source_choose(struct sample_source *source, uint64_t period, struct error *error);
/* Says why perf_event_open gave this errno value, and what would help. It is false. */
bool sample_source_refusal(const char *what, int number, struct error *error);
