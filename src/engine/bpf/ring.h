/* The reading side of a BPF ring buffer.
 *
 * libbpf's reader maps the ring twice over, which counts twice as resident memory, and cannot be told to
 * stop. This one maps only as much beyond the end as one record can reach. */
#pragma once

#include "engine/engine.h"

struct ring {
    unsigned long *consumer;
    const unsigned long *producer;
    const uint8_t *data;
    size_t size, mapped;
    int wake_fd;
};

/* Call ring_close even if this fails. */
bool ring_open(struct ring *ring, int map, size_t size, size_t record_limit, struct error *error);
/* True if it left none waiting of those that were there when it began. */
bool ring_read(struct ring *ring, struct record_reader reader);
void ring_close(struct ring *ring);
