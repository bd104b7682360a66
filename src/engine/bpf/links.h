/* Probes in a process. Each hangs on a file descriptor, so none can outlive glim. */
#pragma once

#include "base/error.h"
#include "base/vec.h"

#include <sys/types.h>

/* The attach type of a program for one link with many probes, which libbpf 1.1 does not know. */
enum {
    ATTACH_UPROBE_MULTI = 48
};

struct links {
    bool multi; /* if not, each probe is a perf event */
    VEC(int) fds;
};

struct probe_set {
    int file; /* a descriptor */
    pid_t pid;
    bool on_return;
    const uint64_t *offsets, *cookies;
    size_t count;
};

/* Finds out which way of attaching this kernel offers. */
void links_init(struct links *links);
/* A program that does nothing, for attaching through `links`. Negative on failure, with errno set. */
int links_empty_program(const struct links *links);
bool links_attach(struct links *links, int program, const struct probe_set *probes, struct error *error);
/* Removes every probe. `links` can be used again. */
void links_close(struct links *links);
