#pragma once

#include "cluster/kubectl.h"

struct manifest {
    const char *image;
    uint64_t expires;          /* in nanoseconds since 1970; 0 for never */
    struct arguments recorded; /* NAMESPACE/PATTERN of the pods that get flight recorders */
};

/* The namespace, the Role and the DaemonSet, in YAML. */
void manifest_write(struct text *out, const struct manifest *manifest);
