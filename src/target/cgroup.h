/* Finding a cgroup by its path, its unit, its container or its pod, from the cgroup tree alone. */
#pragma once

#include "target/procfs.h"

enum cgroup_naming {
    CGROUP_BY_PATH,
    CGROUP_BY_UNIT,
    CGROUP_BY_CONTAINER,
    CGROUP_BY_POD
};

/* Replaces `folder` with its place in a mounted hierarchy: that of version 2, unless only one of version 1
 * has its processes. */
bool cgroup_find(enum cgroup_naming naming, const char *name, struct text *folder, struct error *error);
/* The kernel's id for a version 2 cgroup. Otherwise, or if it is gone, 0. */
uint64_t cgroup_id(const char *folder);
/* Appends the processes in it and below it. False if it is gone. */
bool cgroup_list(const char *folder, struct pid_list *out);
