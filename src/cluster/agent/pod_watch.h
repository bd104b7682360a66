/* Keeps a flight recorder on each pod of this node that fits a pattern. The kubelet makes a folder for a
 * pod's logs, NAMESPACE_NAME_UID, before it starts any of its containers; so no API is needed. */
#pragma once

#include "base/error.h"
#include "base/vec.h"

#include <sys/types.h>

/* Zero it, and set the first two. */
struct pod_watch {
    const char *const *patterns;
    size_t pattern_count;
    int wake_fd; /* readable when the folder has changed; or -1 */
    bool cannot_list;
    VEC(struct watched_pod) pods;
};

void pod_watch_open(struct pod_watch *watch);
/* Starts what is due. Returns the milliseconds until it should be called again. */
int pod_watch_update(struct pod_watch *watch);
/* Tells it of a child that has ended, with its wait status. */
void pod_watch_reap(struct pod_watch *watch, pid_t pid, int status);
/* It starts no more. Recorders that run go on. */
void pod_watch_close(struct pod_watch *watch);
