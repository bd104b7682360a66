/* Where records go: into the stream, or into a flight recorder's rings. */
#pragma once

#include "engine/bpf/syscalls/reading.bpf.h"

#include "engine/bpf/syscalls/owners.bpf.h"

/* Unless `is_long`, the size is a constant. */
ALWAYS_INLINE void write_to_ring(const struct syscall_record *record, uint64_t size, bool is_long,
                                 const struct task_struct *other)
{
    struct flight_ring *ring = ring_for(record->pid, other);
    if (!ring)
        return;
    const uint64_t position = __sync_fetch_and_add(&ring->head, size);
    volatile uint64_t *to = (uint64_t *)(ring->bytes + (position & (settings.ring_size - 8)));
    const uint64_t *from = (const uint64_t *)record;
    if (is_long) {
        READ_WITH(probe_read_kernel, (void *)(to + 1), size - 8, FLIGHT_RECORD - 8, from + 1);
    } else {
#pragma unroll
        for (uint64_t word = 1; word < size / 8; word++)
            to[word] = from[word];
    }
    to[0] = position ^ settings.secret;
    const uint64_t head = *(volatile uint64_t *)&ring->head;
    if (head - position > settings.ring_size)
        ring->spoiled = head;
}

/* A wake-up costs ten times what a record does. The reader polls often enough for short records. */
ALWAYS_INLINE bool write_to_stream(struct syscall_record *record, uint64_t size, bool is_long)
{
    const uint64_t waiting = is_long ? bpf_ringbuf_query(&stream, BPF_RB_AVAIL_DATA) : 0;
    const bool crosses =
        is_long && waiting < settings.watermark && waiting + size + BPF_RINGBUF_HDR_SZ >= settings.watermark;
    record->stamp = SYSCALL_STAMP;
    return bpf_ringbuf_output(&stream, record, is_long ? clamp_to(size, RECORD_ROOM) : size,
                              crosses || settings.rings ? BPF_RB_FORCE_WAKEUP : BPF_RB_NO_WAKEUP) == 0;
}

ALWAYS_INLINE bool send(struct syscall_record *record, uint64_t size, bool is_long,
                        const struct task_struct *other)
{
    record->size = (uint16_t)size;
    if (!settings.rings)
        return write_to_stream(record, size, is_long);
    write_to_ring(record, size, is_long, other);
    return true;
}

ALWAYS_INLINE void count_loss(void)
{
    __sync_fetch_and_add(&status.lost, 1);
}

/* The news is in the rings' headers. If the stream is full, the recorder is awake anyway. */
ALWAYS_INLINE void wake_recorder(void)
{
    uint64_t nothing = 0;
    bpf_ringbuf_output(&stream, &nothing, sizeof nothing, BPF_RB_FORCE_WAKEUP);
}
