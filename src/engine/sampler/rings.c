#include "engine/sampler/rings.h"

#include "base/clock.h"
#include "engine/sampler/layout.h"

#include <errno.h>
#include <poll.h>
#include <sys/mman.h>
#include <sys/resource.h>

enum {
    PAUSE_MS = 20,
    READER_NICENESS = -10, /* where allowed: a ring can fill in less than another thread's turn */
    /* Beyond the first, samples are dropped. Beyond the second, the rings fill and the kernel drops all. */
    ROOM_FOR_SAMPLES = 64 << 20,
    ROOM_FOR_ALL = 96 << 20,
};

/* Each ring belongs to an event that does nothing, so that it outlives any thread of the target. */
int perf_rings_add(struct perf_rings *rings, size_t cpus, size_t size)
{
    struct perf_event_attr attributes = layout_attributes(PERF_TYPE_SOFTWARE, PERF_COUNT_SW_DUMMY);
    attributes.watermark = 1;
    attributes.wakeup_watermark = (uint32_t)(size / 4);
    for (size_t cpu = 0; cpu < cpus; cpu++) {
        struct perf_ring *ring =
            vec_push(&rings->all, (struct perf_ring){.cpu = (int)cpu,
                                                     .owner = perf_open(&attributes, 0, (int)cpu, 0),
                                                     .mapped = size + (size_t)getpagesize()});
        if (ring->owner < 0 && errno == ENODEV)
            continue;
        void *page = ring->owner < 0
                         ? MAP_FAILED
                         : mmap(NULL, ring->mapped, PROT_READ | PROT_WRITE, MAP_SHARED, ring->owner, 0);
        if (page == MAP_FAILED)
            return errno;
        ring->page = page;
    }
    return 0;
}

static void copy_out(const struct perf_event_mmap_page *page, uint64_t position, void *out, size_t size)
{
    const uint8_t *data = (const uint8_t *)page + page->data_offset;
    const size_t offset = position & (page->data_size - 1), first = MIN(size, page->data_size - offset);
    memcpy(out, data + offset, first);
    memcpy((uint8_t *)out + first, data, size - first);
}

static uint64_t word_at(const struct perf_event_mmap_page *page, uint64_t position)
{
    uint64_t word;
    copy_out(page, position, &word, sizeof word);
    return word;
}

/* A sample ends with the room for a stack and then the size of what was filled; or, without one, with 0. */
static size_t used_size(const struct perf_event_mmap_page *page, uint64_t position, size_t size,
                        struct ring_tally *tally)
{
    const uint64_t calls = word_at(page, position + SAMPLE_CALL_COUNT * sizeof calls),
                   filled = word_at(page, position + size - sizeof filled),
                   before = (SAMPLE_CALLS + MIN(calls, size) + 1 + SAMPLED_REGISTERS + 1) * sizeof calls;
    tally->samples++;
    tally->stack_bytes += MIN(filled, size);
    return MIN(size, before + MIN(filled, size));
}

static void read_ring(struct perf_rings *rings, uint32_t index, struct queue *out, struct ring_tally *tally)
{
    struct perf_event_mmap_page *page = rings->all.items[index].page;
    const uint64_t head = __atomic_load_n(&page->data_head, __ATOMIC_ACQUIRE);
    struct perf_event_header header;
    for (uint64_t tail = page->data_tail; tail < head; tail += header.size) {
        copy_out(page, tail, &header, sizeof header);
        if (header.size < sizeof header + sizeof(struct record_trailer))
            break;
        const bool is_sample = header.type == PERF_RECORD_SAMPLE;
        const size_t size = is_sample ? used_size(page, tail, header.size, tally) : header.size;
        tally->others += !is_sample;
        if (is_sample && __atomic_load_n(&rings->queued_bytes, __ATOMIC_RELAXED) > ROOM_FOR_SAMPLES) {
            tally->dropped++;
            continue;
        }
        struct queued *record = *vec_push(out, reallocate(NULL, 1, sizeof *record + size));
        const size_t identity = is_sample ? sizeof header : size - sizeof(struct record_trailer);
        *record = (struct queued){word_at(page, tail + identity + offsetof(struct record_trailer, time)),
                                  rings->serial++, index, (uint32_t)size};
        copy_out(page, tail, record->words, size);
        __atomic_fetch_add(&rings->queued_bytes, sizeof *record + size, __ATOMIC_RELAXED);
    }
    __atomic_store_n(&page->data_tail, head, __ATOMIC_RELEASE);
}

/* Whatever caused a record from before this pass was written before it too, on whichever CPU. */
static void read_all(struct perf_rings *rings)
{
    struct queue fresh = {0};
    struct ring_tally tally = rings->tally;
    const uint64_t start = monotonic_now();
    for (uint32_t index = 0; index < rings->all.count; index++)
        if (rings->all.items[index].page)
            read_ring(rings, index, &fresh, &tally);
    pthread_mutex_lock(&rings->lock);
    vec_each (record, &fresh)
        vec_push(&rings->arrived, *record);
    rings->arrived_up_to = start;
    rings->tally = tally;
    pthread_mutex_unlock(&rings->lock);
    vec_free(&fresh);
}

static void *keep_reading(void *context)
{
    struct perf_rings *rings = context;
    struct pollfd *waits = allocate_zeroed(rings->all.count, sizeof *waits);
    for (size_t i = 0; i < rings->all.count; i++)
        waits[i] = (struct pollfd){.fd = rings->all.items[i].owner, .events = POLLIN};
    setpriority(PRIO_PROCESS, (id_t)gettid(), READER_NICENESS);
    while (!__atomic_load_n(&rings->stops, __ATOMIC_RELAXED)) {
        poll(waits, rings->all.count, PAUSE_MS);
        if (__atomic_load_n(&rings->queued_bytes, __ATOMIC_RELAXED) <= ROOM_FOR_ALL)
            read_all(rings);
    }
    free(waits);
    return NULL;
}

int perf_rings_start(struct perf_rings *rings)
{
    const int failure = pthread_create(&rings->reader, NULL, keep_reading, rings);
    rings->has_reader = !failure;
    return failure;
}

void perf_rings_stop(struct perf_rings *rings)
{
    if (!rings->has_reader)
        return;
    __atomic_store_n(&rings->stops, true, __ATOMIC_RELAXED);
    pthread_join(rings->reader, NULL);
    rings->has_reader = false;
    read_all(rings);
}

static int by_time(const void *left, const void *right)
{
    const struct queued *a = *(struct queued *const *)left, *b = *(struct queued *const *)right;
    return a->time != b->time ? COMPARE(a->time, b->time) : COMPARE(a->serial, b->serial);
}

static bool has_next(const struct perf_rings *rings)
{
    return rings->taken < rings->sorted.count && rings->sorted.items[rings->taken]->time < rings->horizon;
}

void perf_rings_gather(struct perf_rings *rings)
{
    if (has_next(rings))
        return;
    pthread_mutex_lock(&rings->lock);
    struct queue all = rings->arrived;
    rings->arrived = (struct queue){0};
    rings->horizon = rings->arrived_up_to;
    pthread_mutex_unlock(&rings->lock);
    for (size_t i = rings->taken; i < rings->sorted.count; i++)
        vec_push(&all, rings->sorted.items[i]);
    vec_free(&rings->sorted);
    vec_sort(&all, by_time);
    rings->sorted = all;
    rings->taken = 0;
}

struct queued *perf_rings_take(struct perf_rings *rings)
{
    return has_next(rings) ? rings->sorted.items[rings->taken++] : NULL;
}

void perf_rings_release(struct perf_rings *rings, struct queued *record)
{
    if (record)
        __atomic_fetch_sub(&rings->queued_bytes, sizeof *record + record->size, __ATOMIC_RELAXED);
    free(record);
}

struct ring_tally perf_rings_tally(struct perf_rings *rings)
{
    pthread_mutex_lock(&rings->lock);
    const struct ring_tally tally = rings->tally;
    pthread_mutex_unlock(&rings->lock);
    return tally;
}

void perf_rings_close(struct perf_rings *rings)
{
    perf_rings_stop(rings);
    vec_each (ring, &rings->all) {
        if (ring->page)
            munmap(ring->page, ring->mapped);
        close_fd(&ring->owner);
    }
    for (size_t i = rings->taken; i < rings->sorted.count; i++)
        free(rings->sorted.items[i]);
    vec_each (record, &rings->arrived)
        free(*record);
    vec_free(&rings->sorted);
    vec_free(&rings->arrived);
    vec_free(&rings->all);
    *rings = (struct perf_rings){0};
}
