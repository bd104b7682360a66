#include "engine/bpf/syscalls/rings.h"

#include <bpf/bpf.h>
#include <errno.h>
#include <stdio.h>
#include <sys/mman.h>

enum {
    WORD = 8
};

static size_t bytes_of(struct ring_layout layout)
{
    return layout.count * flight_ring_bytes(layout.size);
}

static bool describe(int map, struct bpf_map_info *info)
{
    uint32_t size = sizeof *info;
    *info = (struct bpf_map_info){0};
    return bpf_obj_get_info_by_fd(map, info, &size) == 0;
}

uint32_t rings_map_id(int map)
{
    struct bpf_map_info info;
    return describe(map, &info) ? info.id : 0;
}

bool rings_open(struct rings *rings, struct ring_layout layout, int map, struct error *error)
{
    CLEANUP(close_fd) int own = map < 0 ? bpf_map_get_fd_by_id(layout.map_id) : -1;
    struct bpf_map_info info;
    *rings = (struct rings){layout, NULL};
    if (map < 0 && own < 0)
        return errno == EPERM
                   ? fail(error, "no permission to read the recording; run glim as root, with sudo")
                   : fail(error, "the recorder has just stopped");
    if (!describe(MAX(map, own), &info) || info.max_entries != layout.count ||
        info.value_size != flight_ring_bytes(layout.size))
        return fail(error, "the recorder's description does not fit its memory");
    void *memory =
        mmap(NULL, bytes_of(layout), PROT_READ | (map < 0 ? 0 : PROT_WRITE), MAP_SHARED, MAX(map, own), 0);
    if (memory == MAP_FAILED)
        return fail_errno(error, errno, "cannot map the recording");
    rings->memory = memory;
    return true;
}

void rings_close(struct rings *rings)
{
    if (rings->memory)
        munmap(rings->memory, bytes_of(rings->layout));
    rings->memory = NULL;
}

const struct flight_ring *rings_at(const struct rings *rings, uint32_t index)
{
    return (const struct flight_ring *)(rings->memory + index * flight_ring_bytes(rings->layout.size));
}

void rings_append(struct rings *rings, uint32_t index, const struct syscall_record *record)
{
    struct flight_ring *ring = (struct flight_ring *)rings_at(rings, index);
    const uint64_t size = rings->layout.size,
                   position = __atomic_fetch_add(&ring->head, record->size, __ATOMIC_SEQ_CST);
    uint64_t *stamp = (uint64_t *)(ring->bytes + position % size);
    memcpy(stamp + 1, (const uint8_t *)record + sizeof *stamp, record->size - sizeof *stamp);
    __atomic_store_n(stamp, position ^ rings->layout.secret, __ATOMIC_SEQ_CST);
    const uint64_t head = __atomic_load_n(&ring->head, __ATOMIC_SEQ_CST);
    if (head - position > size)
        __atomic_store_n(&ring->spoiled, head, __ATOMIC_SEQ_CST);
}

void rings_assign(struct rings *rings, uint32_t index, uint64_t owner, const char *name)
{
    struct flight_ring *ring = (struct flight_ring *)rings_at(rings, index);
    snprintf(ring->name, sizeof ring->name, "%s", name);
    ring->owner = owner;
}

void rings_set_state(struct rings *rings, uint32_t index, enum ring_state state)
{
    __atomic_store_n(&((struct flight_ring *)rings_at(rings, index))->state, state, __ATOMIC_SEQ_CST);
}

bool rings_ran_out(const struct rings *rings)
{
    return ring_state(rings_at(rings, 0)) == RING_SHARED;
}

uint32_t rings_find(const struct rings *rings, uint64_t owner)
{
    for (uint32_t index = 1; owner && index < rings->layout.count; index++)
        if (rings_at(rings, index)->owner == owner)
            return index;
    return 0;
}

/* A record is read only after its stamp, so it was finished by then. It stays whole until the writers come
 * round again, which is checked after the copy. */
void snapshot_add(struct snapshot *snapshot, const struct rings *rings, uint32_t index)
{
    const struct flight_ring *ring = rings_at(rings, index);
    const uint64_t size = rings->layout.size, base = __atomic_load_n(&ring->base, __ATOMIC_ACQUIRE),
                   end = __atomic_load_n(&ring->head, __ATOMIC_ACQUIRE);
    if (end == base)
        return;
    const size_t room = MIN(end - base, size), first = snapshot->records.count;
    uint8_t *copy = *vec_push(&snapshot->copies, reallocate(NULL, room, 1));
    snapshot->is_partial |= end - base > size;
    for (uint64_t position = end - room, used = 0; position + SHORT_RECORD <= end;) {
        const struct syscall_record *record = (const struct syscall_record *)(ring->bytes + position % size);
        const bool is_finished =
            __atomic_load_n(&record->stamp, __ATOMIC_ACQUIRE) == (position ^ rings->layout.secret);
        const uint16_t length = is_finished ? __atomic_load_n(&record->size, __ATOMIC_RELAXED) : 0;
        const bool fits = flight_record_fits(length, end - position);
        const struct syscall_record *kept = fits ? memcpy(copy + used, record, length) : NULL;
        __atomic_thread_fence(__ATOMIC_ACQUIRE);
        const uint64_t head = __atomic_load_n(&ring->head, __ATOMIC_ACQUIRE);
        /* What came before a record that was overwritten would leave a hole, so it goes too. */
        if (head - position > size || position < __atomic_load_n(&ring->spoiled, __ATOMIC_ACQUIRE)) {
            snapshot->records.count = first;
            snapshot->is_partial = true;
            position = MAX(position + WORD, head - MIN(head, size - size / 16)) / WORD * WORD;
            continue;
        }
        if (kept)
            vec_push(&snapshot->records, kept);
        position += kept ? length : WORD;
        used += kept ? length : 0;
    }
}

static int by_time(const void *left, const void *right)
{
    const struct syscall_record *a = *(const struct syscall_record *const *)left,
                                *b = *(const struct syscall_record *const *)right;
    return a->time != b->time ? COMPARE(a->time, b->time) : COMPARE((uintptr_t)a, (uintptr_t)b);
}

void snapshot_sort(struct snapshot *snapshot)
{
    vec_sort(&snapshot->records, by_time);
}

void snapshot_free(struct snapshot *snapshot)
{
    vec_each (copy, &snapshot->copies)
        free(*copy);
    vec_free(&snapshot->copies);
    vec_free(&snapshot->records);
}
