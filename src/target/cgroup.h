/* Finding a cgroup by its path, its unit, its container or its pod, from the cgroup tree alone. */
#pragma once

#include "base/arena.h"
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

struct resident {
    pid_t pid;
    struct vitals vitals;
};

struct residents {
    VEC_FIELDS(struct resident);
};

/* The same for those that are alive, oldest first. */
void cgroup_list_by_age(const char *folder, struct residents *out);
/* What a folder of this name would be the container of, or NULL. */
const char *cgroup_container_id(struct arena *arena, const char *name);
/* Without the "containerd://" that Kubernetes puts before an id. */
const char *cgroup_bare_id(const char *id);
/* Gives the uid of each pod in the hierarchy of version 2, and the id of its cgroup. */
void cgroup_each_pod(void (*take)(void *context, const char *uid, uint64_t id), void *context);
