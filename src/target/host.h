/* The configuration that a saved run starts with: only what stays put, so that two runs can be compared. */
#pragma once

#include "base/arena.h"
#include "target/limits.h"

/* Whose limits belong to it. A zeroed one is the machine alone. */
struct host {
    pid_t pid;
    const char *cgroup;            /* a folder, or NULL */
    const struct limits *recorded; /* in place of those two; or NULL */
};

struct setting {
    const char *name;
    const char *text; /* NULL for a group */
    bool is_number;
    struct setting *next;
    struct setting *first, *last; /* of a group */
};

/* Reads it now, as a group. What this machine does not tell is left out. */
const struct setting *host_describe(struct arena *arena, const struct host *host);
