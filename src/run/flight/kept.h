/* The recordings of containers that have ended, in a folder of the registry. A file has the records as the
 * ring had them, so it is dumped just as a ring is. */
#pragma once

#include "run/flight/registry.h"

/* One container's. A zeroed one is empty. */
struct recording {
    struct recording_head {
        char edition[32];
        uint32_t string_limit;
        bool is_partial;
        uint64_t epoch; /* the wall clock's time when the monotonic one was 0 */
        struct portrait portrait;
    } head;
    struct snapshot snapshot;
};

struct kept_file {
    const char *container, *path;
    uint64_t cgroup; /* the id of the container's, which is higher for a later one */
};

struct kept_files {
    VEC_FIELDS(struct kept_file);
};

/* `pod` and `cgroup` are ids of cgroups. Then removes the oldest files until all fit in `most` bytes, and the
 * pod's in a quarter of that. */
bool kept_write(struct recording *recording, uint64_t pod, uint64_t cgroup, const char *container,
                uint64_t most, struct error *error);
void kept_list(struct arena *arena, struct kept_files *out);
/* Free the snapshot even if this fails. */
bool kept_read(const struct kept_file *file, struct recording *out, struct error *error);
void kept_drop_pod(uint64_t pod);
void kept_drop_all(void);
