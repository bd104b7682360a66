/* What the start record of a dump says of its target. It is taken early, since by then the target may be
 * gone, and has no pointers, so that it can be kept in a file. */
#pragma once

#include "view/view.h"

enum {
    PORTRAIT_PATH = 1024,
    PORTRAIT_TARGETS = 8,
};

struct portrait {
    uint32_t count;
    struct {
        pid_t pid;
        char path[PORTRAIT_PATH];
        struct build_notes notes;
    } targets[PORTRAIT_TARGETS];
    struct limits limits;
};

void portrait_of_start(struct portrait *out, const struct run_start *start);
/* Its oldest processes, in that order. */
void portrait_of_cgroup(struct portrait *out, const char *folder);
