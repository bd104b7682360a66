#include "engine/bpf/ring.h"

#include <errno.h>
#include <linux/bpf.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <unistd.h>

/* The producer reads the consumer's position at every record, so it is published only now and then. */
enum {
    PUBLISH_EVERY = 64 * 1024
};

bool ring_open(struct ring *ring, int map, size_t size, size_t record_limit, struct error *error)
{
    size_t page = (size_t)getpagesize();
    *ring = (struct ring){
        .size = size, .mapped = page + size + MIN(size, align_up(record_limit + BPF_RINGBUF_HDR_SZ, page))};
    ring->wake_fd = epoll_create1(EPOLL_CLOEXEC);
    if (ring->wake_fd < 0 ||
        epoll_ctl(ring->wake_fd, EPOLL_CTL_ADD, map, &(struct epoll_event){.events = EPOLLIN | EPOLLET}) != 0)
        return fail_errno(error, errno, "cannot wait for events");
    void *consumer = mmap(NULL, page, PROT_READ | PROT_WRITE, MAP_SHARED, map, 0);
    ring->consumer = consumer == MAP_FAILED ? NULL : consumer;
    void *producer = mmap(NULL, ring->mapped, PROT_READ, MAP_SHARED, map, (off_t)page);
    ring->producer = producer == MAP_FAILED ? NULL : producer;
    if (!ring->consumer || !ring->producer)
        return fail_errno(error, errno, "cannot map the event buffer");
    ring->data = (const uint8_t *)producer + page;
    return true;
}

bool ring_read(struct ring *ring, struct record_reader reader)
{
    epoll_wait(ring->wake_fd, &(struct epoll_event){0}, 1, 0);
    unsigned long published = *ring->consumer, at = published;
    const unsigned long end = __atomic_load_n(ring->producer, __ATOMIC_ACQUIRE);
    bool wanted = true;
    while (wanted && at != end) {
        const uint8_t *header = ring->data + (at & (ring->size - 1));
        uint32_t word = __atomic_load_n((const uint32_t *)header, __ATOMIC_ACQUIRE);
        if (word & BPF_RINGBUF_BUSY_BIT)
            break;
        uint32_t size = word & ~BPF_RINGBUF_DISCARD_BIT;
        at += (size + BPF_RINGBUF_HDR_SZ + 7) & ~7UL;
        __builtin_prefetch(ring->data + ((at + 256) & (ring->size - 1)));
        if (size == word)
            wanted = reader.consume(reader.context, header + BPF_RINGBUF_HDR_SZ, size);
        if (at - published >= PUBLISH_EVERY)
            __atomic_store_n(ring->consumer, published = at, __ATOMIC_RELEASE);
    }
    __atomic_store_n(ring->consumer, at, __ATOMIC_RELEASE);
    return at == end;
}

void ring_close(struct ring *ring)
{
    if (ring->consumer)
        munmap(ring->consumer, (size_t)getpagesize());
    if (ring->producer)
        munmap((void *)ring->producer, ring->mapped);
    close_fd(&ring->wake_fd);
}
