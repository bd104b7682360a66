/* A dummy perf event counts nothing, but reports what its thread maps. Only an event that is bound to a CPU
 * can both pass to new threads and have a ring, so there is one for each thread and CPU, and those of a CPU
 * share a ring. What is missed for want of descriptors or of room is found in /proc later, if the process
 * still lives. */
#include "target/mapping_feed.h"

#include "base/arena.h"
#include "base/file.h"

#include <dirent.h>
#include <linux/perf_event.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/sysmacros.h>
#include <time.h>
#include <unistd.h>

enum {
    RING_PAGES = 16,
    MOST_EVENTS = 2048,
};

struct mmap2_record {
    struct perf_event_header header;
    uint32_t pid, tid;
    uint64_t start, size, offset;
    uint32_t major, minor;
    uint64_t inode, generation;
    uint32_t protection, flags;
    char path[];
};

struct fork_record {
    struct perf_event_header header;
    uint32_t pid, parent, tid, parent_tid;
};

struct report {
    uint64_t time;
    struct mapping_news news;
};

struct reports {
    VEC_FIELDS(struct report);
    struct arena arena;
};

/* Reads a number, and moves past the character after it. */
static uint64_t take_number(char **at, int base)
{
    uint64_t number = strtoull(*at, at, base);
    *at += **at != '\0';
    return number;
}

void mapping_feed_list(pid_t pid, mapping_listener *listener, void *context)
{
    char path[64];
    CLEANUP(text_free) struct text maps = {0};
    snprintf(path, sizeof path, "/proc/%d/maps", pid);
    file_read(path, SIZE_MAX, &maps);
    text_string(&maps);
    for (char *rest = maps.bytes, *at; (at = strsep(&rest, "\n"));) {
        struct mapping_news news = {.pid = pid};
        news.start = take_number(&at, 16);
        news.end = take_number(&at, 16);
        if (strlen(at) < strlen("r-xp ") || at[2] != 'x')
            continue;
        at += strlen("r-xp ");
        news.offset = take_number(&at, 16);
        unsigned device_major = (unsigned)take_number(&at, 16), device_minor = (unsigned)take_number(&at, 16);
        news.device = makedev(device_major, device_minor);
        news.inode = take_number(&at, 10);
        news.path = at + strspn(at, " ");
        listener(context, &news);
    }
}

static size_t ring_size(void)
{
    return (size_t)getpagesize() * (RING_PAGES + 1);
}

static bool give_ring(struct mapping_feed *feed, int event, size_t cpu)
{
    if (feed->rings[cpu])
        return ioctl(event, PERF_EVENT_IOC_SET_OUTPUT, feed->ring_events[cpu]) == 0;
    void *ring = mmap(NULL, ring_size(), PROT_READ | PROT_WRITE, MAP_SHARED, event, 0);
    if (ring == MAP_FAILED)
        return false;
    feed->rings[cpu] = ring;
    feed->ring_events[cpu] = event;
    return true;
}

static void follow_thread(struct mapping_feed *feed, pid_t thread)
{
    struct perf_event_attr attributes = {
        .type = PERF_TYPE_SOFTWARE,
        .size = sizeof attributes,
        .config = PERF_COUNT_SW_DUMMY,
        .sample_type = PERF_SAMPLE_TIME,
        .inherit = 1,
        .exclude_kernel = 1,
        .exclude_hv = 1,
        .mmap = 1,
        .mmap2 = 1,
        .task = 1,
        .sample_id_all = 1,
        .use_clockid = 1,
        .clockid = CLOCK_MONOTONIC,
    };
    for (size_t cpu = 0; cpu < feed->cpus; cpu++) {
        int event =
            (int)syscall(SYS_perf_event_open, &attributes, thread, (int)cpu, -1, PERF_FLAG_FD_CLOEXEC);
        if (event >= 0 && give_ring(feed, event, cpu))
            vec_push(&feed->events, event);
        else
            close_fd(&event);
    }
}

/* Most descriptors are left for probes. */
static bool can_afford_a_thread(const struct mapping_feed *feed)
{
    struct rlimit limit = {0};
    getrlimit(RLIMIT_NOFILE, &limit);
    return feed->events.count + feed->cpus <= MIN(limit.rlim_cur / 4, MOST_EVENTS);
}

void mapping_feed_follow(struct mapping_feed *feed, pid_t pid)
{
    if (!feed->rings) {
        long cpus = sysconf(_SC_NPROCESSORS_CONF);
        feed->cpus = (size_t)MAX(cpus, 1);
        feed->rings = allocate_zeroed(feed->cpus, sizeof *feed->rings);
        feed->ring_events = allocate_zeroed(feed->cpus, sizeof *feed->ring_events);
    }
    char path[64];
    snprintf(path, sizeof path, "/proc/%d/task", pid);
    DIR *threads = opendir(path);
    if (!threads)
        return;
    for (const struct dirent *entry; can_afford_a_thread(feed) && (entry = readdir(threads));)
        if (entry->d_name[0] != '.')
            follow_thread(feed, (pid_t)strtol(entry->d_name, NULL, 10));
    closedir(threads);
}

static void copy_out(const struct perf_event_mmap_page *ring, uint64_t position, void *out, size_t size)
{
    const uint8_t *data = (const uint8_t *)ring + ring->data_offset;
    size_t offset = position % ring->data_size, first = MIN(size, ring->data_size - offset);
    memcpy(out, data + offset, first);
    memcpy((uint8_t *)out + first, data, size - first);
}

/* Each record ends with its time. */
static void take_record(const struct perf_event_header *header, struct reports *reports)
{
    uint64_t time = load_unsigned((const uint8_t *)header + header->size - sizeof time, sizeof time);
    const struct mmap2_record *mapped = (const void *)header;
    const struct fork_record *forked = (const void *)header;
    if (header->type == PERF_RECORD_MMAP2 && header->size > sizeof *mapped)
        vec_push(reports, (struct report){time,
                                          {.pid = (pid_t)mapped->pid,
                                           .start = mapped->start,
                                           .end = mapped->start + mapped->size,
                                           .offset = mapped->offset,
                                           .device = makedev(mapped->major, mapped->minor),
                                           .inode = mapped->inode,
                                           .path = mapped->path}});
    else if (header->type == PERF_RECORD_FORK && header->size > sizeof *forked && forked->parent &&
             forked->pid != forked->parent)
        vec_push(reports,
                 (struct report){time, {.pid = (pid_t)forked->pid, .parent = (pid_t)forked->parent}});
}

static void drain_ring(struct perf_event_mmap_page *ring, struct reports *reports)
{
    uint64_t head = __atomic_load_n(&ring->data_head, __ATOMIC_ACQUIRE);
    struct perf_event_header header;
    for (uint64_t tail = ring->data_tail; tail < head; tail += header.size) {
        copy_out(ring, tail, &header, sizeof header);
        if (header.size < sizeof header)
            break;
        void *record = arena_allocate(&reports->arena, header.size + 1U);
        copy_out(ring, tail, record, header.size);
        take_record(record, reports);
    }
    __atomic_store_n(&ring->data_tail, head, __ATOMIC_RELEASE);
}

static int by_time(const void *left, const void *right)
{
    const struct report *a = left, *b = right;
    return COMPARE(a->time, b->time);
}

void mapping_feed_drain(struct mapping_feed *feed, mapping_listener *listener, void *context)
{
    struct reports reports = {0};
    for (size_t cpu = 0; cpu < feed->cpus; cpu++)
        if (feed->rings[cpu])
            drain_ring(feed->rings[cpu], &reports);
    vec_sort(&reports, by_time);
    vec_each (report, &reports)
        listener(context, &report->news);
    arena_free(&reports.arena);
    vec_free(&reports);
}

void mapping_feed_close(struct mapping_feed *feed)
{
    for (size_t cpu = 0; cpu < feed->cpus; cpu++)
        if (feed->rings[cpu])
            munmap(feed->rings[cpu], ring_size());
    vec_each (event, &feed->events)
        close_fd(event);
    vec_free(&feed->events);
    free(feed->ring_events);
    free(feed->rings);
}
