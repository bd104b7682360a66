/* A ring in which new records overwrite the oldest. Its size is a power of two. This header is also compiled
 * to BPF.
 *
 * A writer claims its place by adding to `head`, and sets the record's stamp last, to its position mixed with
 * a secret. So a reader can tell a finished record from an unfinished one, from an older one, and from
 * anything that a target put into a buffer. A record does not wrap around: it runs on into spare room after
 * the ring. */
#pragma once

#include <stdint.h>

enum {
    FLIGHT_RECORD = 4096, /* the most bytes in a record */
    FLIGHT_NAME = 256,
    FLIGHT_EXECS_TOLD = 32, /* of a container's execs, the recorder hears of so many, and of its pid 1's */
};

/* The kernel takes a ring from those on offer when it meets a new owner, and deserts it when the owner's
 * cgroup is removed. The recorder saves what it needs of it, and offers it again. Its records stay until it
 * is taken. */
enum ring_state {
    RING_IN_USE,
    RING_DESERTED,
    RING_SETTLED,
    RING_OFFERED,
    RING_SHARED, /* the first ring, once an owner has found none on offer */
};

struct flight_ring {
    uint64_t head;    /* the bytes ever claimed */
    uint64_t spoiled; /* a writer was so slow that it may have overwritten records before this position */
    uint64_t owner;   /* the id of its cgroup, or its pid; 0 for the ring that all others share */
    uint64_t base;    /* where that owner's records begin */
    uint32_t state;
    uint32_t execs, init_execs; /* in a container: by others, up to FLIGHT_EXECS_TOLD, and by its pid 1 */
    uint32_t unused[5];
    char name[FLIGHT_NAME]; /* of the owner's cgroup */
    uint8_t bytes[];
};

static inline uint64_t flight_ring_bytes(uint64_t size)
{
    return sizeof(struct flight_ring) + size + FLIGHT_RECORD;
}
