/* Why the kernel said no, and what would change its mind. */
#pragma once

#include "base/error.h"

/* The kernel's own ENOTSUPP, which leaks out of it. */
enum {
    KERNEL_NOT_SUPPORTED = 524
};

/* Sets the error for a failure to do `what`, with errno value `number`. Always false. */
bool diagnose_refusal(const char *what, int number, struct error *error);

bool kernel_has_btf(void);
/* Whether lockdown forbids tracing. */
bool kernel_is_locked_down(void);
bool has_tracing_capabilities(void);
