/* What confines a process: its cgroups, its CPUs, its priority and its resource limits. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

enum {
    MOST_LIMITS = 40
};

/* It has no pointers, so that it can be kept in a file. */
struct limits {
    uint32_t count;
    struct limit {
        char name[40], text[344];
        bool is_number;
    } items[MOST_LIMITS];
};

/* Either may be missing. In its own hierarchy, the folder `cgroup` takes the place of the process's. A
 * cgroup's limit is the tightest along its ancestors, and is left out if it limits nothing. */
void limits_read(pid_t pid, const char *cgroup, struct limits *out);
void limits_add(struct limits *limits, const char *name, const char *text);
void limits_add_number(struct limits *limits, const char *name, int64_t number);
