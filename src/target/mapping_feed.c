/* A dummy perf event counts nothing, but reports what its thread maps. Only an event that is bound to a CPU
 * can both pass to new threads and have a ring, so there is one for each thread and CPU, and those of a CPU
 * share a ring. What is missed for want of descriptors or of room is found in /proc later, if the process
 * still lives. */
#include "target/mapping_feed.h"

#include "base/arena.h"
#include "base/file.h"
#include "target/procfs.h"

#include <errno.h>
#include <limits.h>
#include <linux/perf_event.h>
#include <poll.h>
#include <stdio.h>
#include <sys/epoll.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/sysmacros.h>
#include <time.h>
#include <unistd.h>

enum {
    RING_PAGES = 32,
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
    struct vitals vitals; /* a main thread that has exited lists nothing */
    snprintf(path, sizeof path, "/proc/%d/maps", procfs_vitals(pid, &vitals) ? vitals.thread : pid);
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
    if (feed->wakes)
        epoll_ctl(feed->wake_fd, EPOLL_CTL_ADD, event, &(struct epoll_event){.events = EPOLLIN | EPOLLET});
    return true;
}

/* `subject` and `flags` are as for perf_event_open. */
static bool follow(struct mapping_feed *feed, int subject, unsigned long flags)
{
    struct perf_event_attr attributes = {
        .type = PERF_TYPE_SOFTWARE,
        .size = sizeof attributes,
        .config = PERF_COUNT_SW_DUMMY,
        .sample_type = PERF_SAMPLE_TIME,
        .inherit = subject > 0 && !flags,
        .exclude_kernel = 1,
        .exclude_hv = 1,
        .mmap = 1,
        .mmap2 = 1,
        .task = 1,
        .comm = 1,
        .comm_exec = 1,
        .watermark = 1,
        .wakeup_watermark = feed->wakes,
        .sample_id_all = 1,
        .use_clockid = 1,
        .clockid = CLOCK_MONOTONIC,
    };
    bool whole = true;
    for (size_t cpu = 0; cpu < feed->cpus; cpu++) {
        int event = (int)syscall(SYS_perf_event_open, &attributes, subject, (int)cpu, -1,
                                 flags | PERF_FLAG_FD_CLOEXEC);
        if (event >= 0 && give_ring(feed, event, cpu)) {
            vec_push(&feed->events, event);
            continue;
        }
        whole &= event < 0 && (errno == ESRCH || errno == ENODEV); /* an exited thread, or an offline CPU */
        close_fd(&event);
    }
    return whole;
}

static void prepare(struct mapping_feed *feed)
{
    if (feed->rings)
        return;
    long cpus = sysconf(_SC_NPROCESSORS_CONF);
    feed->cpus = (size_t)MAX(cpus, 1);
    feed->rings = allocate_zeroed(feed->cpus, sizeof *feed->rings);
    feed->ring_events = allocate_zeroed(feed->cpus, sizeof *feed->ring_events);
    feed->wake_fd = feed->wakes ? epoll_create1(EPOLL_CLOEXEC) : -1;
}

/* An event hangs up once its thread and all that inherited it have exited. */
static void drop_spent_events(struct mapping_feed *feed)
{
    size_t kept = 0;
    vec_each (event, &feed->events) {
        struct pollfd state = {.fd = *event};
        bool has_ring = false;
        for (size_t cpu = 0; cpu < feed->cpus; cpu++)
            has_ring |= feed->ring_events[cpu] == *event;
        if (!has_ring && poll(&state, 1, 0) > 0)
            close(*event);
        else
            feed->events.items[kept++] = *event;
    }
    feed->events.count = kept;
}

/* Most descriptors are left for probes. */
static bool can_afford(const struct mapping_feed *feed, size_t threads)
{
    struct rlimit limit = {0};
    getrlimit(RLIMIT_NOFILE, &limit);
    return feed->events.count + threads * feed->cpus <= MIN(limit.rlim_cur / 4, MOST_EVENTS);
}

bool mapping_feed_follow(struct mapping_feed *feed, pid_t pid)
{
    struct pid_list threads = {0};
    bool whole = true;
    prepare(feed);
    procfs_list_threads(pid, &threads);
    if (!can_afford(feed, threads.count))
        drop_spent_events(feed);
    vec_each (thread, &threads)
        whole = whole && can_afford(feed, 1) && follow(feed, *thread, 0);
    vec_free(&threads);
    return whole;
}

bool mapping_feed_follow_many(struct mapping_feed *feed, int cgroup)
{
    prepare(feed);
    return can_afford(feed, 1) && follow(feed, cgroup, cgroup >= 0 ? PERF_FLAG_PID_CGROUP : 0);
}

static void copy_out(const struct perf_event_mmap_page *ring, uint64_t position, void *out, size_t size)
{
    const uint8_t *data = (const uint8_t *)ring + ring->data_offset;
    size_t offset = position % ring->data_size, first = MIN(size, ring->data_size - offset);
    memcpy(out, data + offset, first);
    memcpy((uint8_t *)out + first, data, size - first);
}

bool mapping_news_read(const void *record, struct mapping_news *out)
{
    const struct mmap2_record *mapped = record;
    if (mapped->header.size <= sizeof *mapped)
        return false;
    *out = (struct mapping_news){.pid = (pid_t)mapped->pid,
                                 .start = mapped->start,
                                 .end = mapped->start + mapped->size,
                                 .offset = mapped->offset,
                                 .device = makedev(mapped->major, mapped->minor),
                                 .inode = mapped->inode,
                                 .path = mapped->path};
    return true;
}

/* Each record ends with its time. */
static void take_record(const struct perf_event_header *header, struct reports *reports)
{
    const struct fork_record *task = (const void *)header;
    if (header->size < sizeof *task)
        return;
    struct mapping_news news = {.pid = (pid_t)task->pid};
    if (header->type == PERF_RECORD_MMAP2)
        news.pid = mapping_news_read(header, &news) ? news.pid : 0;
    else if (header->type == PERF_RECORD_FORK && task->parent && task->pid != task->parent)
        news = (struct mapping_news){NEWS_FORK, news.pid, .parent = (pid_t)task->parent};
    else if (header->type == PERF_RECORD_EXIT)
        news = (struct mapping_news){NEWS_EXIT, news.pid, .thread = (pid_t)task->tid};
    else if (header->type == PERF_RECORD_COMM && header->misc & PERF_RECORD_MISC_COMM_EXEC)
        news.kind = NEWS_EXEC;
    else if (header->type == PERF_RECORD_LOST)
        news = (struct mapping_news){.kind = NEWS_LOST};
    else
        return;
    const uint64_t time = load_unsigned((const uint8_t *)header + header->size - sizeof time, sizeof time);
    if (news.pid > 0 || news.kind == NEWS_LOST)
        vec_push(reports, (struct report){time, news});
}

static void drain_ring(struct perf_event_mmap_page *ring, struct reports *reports)
{
    uint64_t head = __atomic_load_n(&ring->data_head, __ATOMIC_ACQUIRE);
    /* The kernel tells of a loss only with the next record that fits, which may never come. */
    if (head - ring->data_tail + sizeof(struct mmap2_record) + PATH_MAX > ring->data_size)
        vec_push(reports, (struct report){UINT64_MAX, {.kind = NEWS_LOST}});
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

void mapping_feed_rearm(struct mapping_feed *feed)
{
    struct epoll_event events[64];
    if (feed->rings)
        epoll_wait(feed->wake_fd, events, COUNT_OF(events), 0);
}

void mapping_feed_close(struct mapping_feed *feed)
{
    for (size_t cpu = 0; cpu < feed->cpus; cpu++)
        if (feed->rings[cpu])
            munmap(feed->rings[cpu], ring_size());
    vec_each (event, &feed->events)
        close_fd(event);
    vec_free(&feed->events);
    if (feed->rings)
        close_fd(&feed->wake_fd);
    free(feed->ring_events);
    free(feed->rings);
}
