/* The reading side of a flight recorder's rings. Reading never holds up the writers. */
#pragma once

#include "base/error.h"
#include "base/vec.h"
#include "syscall/flight_ring.h"
#include "syscall/record.h"

/* All that another process needs to read them. */
struct ring_layout {
    uint32_t map_id, count, size;
    uint64_t secret;
};

struct rings {
    struct ring_layout layout;
    uint8_t *memory;
};

/* The id of the map, or 0. */
uint32_t rings_map_id(int map);
/* Call rings_close even if this fails. With a negative `map`, it is looked up by its id. */
bool rings_open(struct rings *rings, struct ring_layout layout, int map, struct error *error);
void rings_close(struct rings *rings);

const struct flight_ring *rings_at(const struct rings *rings, uint32_t index);
/* These three are only for rings that were opened by their descriptor. The first writes as BPF does. */
void rings_append(struct rings *rings, uint32_t index, const struct syscall_record *record);
void rings_assign(struct rings *rings, uint32_t index, uint64_t owner, const char *name);
void rings_set_state(struct rings *rings, uint32_t index, enum ring_state state);
/* Whether some owner has had to use the first ring. */
bool rings_ran_out(const struct rings *rings);
/* The index of the ring that has the records of a cgroup or a pid. */
uint32_t rings_find(const struct rings *rings, uint64_t owner);

/* What was read of a ring before this belongs to the owner, if that is still the same. */
static inline uint64_t ring_owner(const struct flight_ring *ring)
{
    __atomic_thread_fence(__ATOMIC_ACQUIRE);
    return __atomic_load_n(&ring->owner, __ATOMIC_ACQUIRE);
}

static inline enum ring_state ring_state(const struct flight_ring *ring)
{
    return __atomic_load_n(&ring->state, __ATOMIC_ACQUIRE);
}

static inline bool flight_record_fits(uint64_t length, uint64_t room)
{
    return length >= SHORT_RECORD && length <= MIN(room, FLIGHT_RECORD) && length % sizeof(uint64_t) == 0;
}

/* A zeroed one is empty. */
struct snapshot {
    VEC(uint8_t *) copies;
    VEC(const struct syscall_record *) records;
    bool is_partial; /* older records have been overwritten */
};

/* Adds the records that are whole. */
void snapshot_add(struct snapshot *snapshot, const struct rings *rings, uint32_t index);
void snapshot_sort(struct snapshot *snapshot);
void snapshot_free(struct snapshot *snapshot);
