/* Only an event that is bound to a CPU can both pass to new threads and have a ring, so there is one for each
 * thread and CPU. */
#include "engine/sampler/sampler.h"

#include "base/clock.h"
#include "engine/sampler/layout.h"

#include <errno.h>
#include <poll.h>
#include <sys/ioctl.h>
#include <sys/resource.h>

enum {
    DEEPEST_COPY = 60 << 10, /* a whole record must be under 64 KB */
    SHALLOWEST_COPY = 8 << 10,
    COPY_AT_SWITCH = 16 << 10,
    COPIED_EACH_SECOND = 16 << 20, /* at most, on one CPU, unless the copies are at their shallowest */
    LARGEST_RING = 4 << 20,
    SMALLEST_RING = 64 << 10,
    ALL_RINGS = 64 << 20,
    SAMPLES_IN_RING = 8, /* at least */

    SPARE_DESCRIPTORS = 64, /* for the files that name addresses */
    MOST_QUICKENING = 8,
    QUICK_COST_RATIO = 25, /* quickening may take one part in so many of the time */
    MOST_EVENTS_TO_QUICKEN = 4096,

    /* In nanoseconds, in a virtual machine. */
    STACK_COST = 4000,
    KILOBYTE_COST = 120,
    REPORT_COST = 500,
};

static void fit_copy(struct sampler *sampler)
{
    const uint64_t wanted = sampler->period ? COPIED_EACH_SECOND * sampler->period / SECOND : COPY_AT_SWITCH,
                   most = MIN(DEEPEST_COPY, sampler->ring_size / SAMPLES_IN_RING);
    sampler->source.attributes.sample_stack_user =
        (uint32_t)MAX(MIN(wanted, most) / 1024 * 1024, SHALLOWEST_COPY);
}

bool sampler_plan(struct sampler *sampler, uint64_t period, struct error *error)
{
    const long cpus = sysconf(_SC_NPROCESSORS_CONF);
    *sampler = (struct sampler){.period = period,
                                .cpus = (size_t)MAX(cpus, 1),
                                .ring_size = period ? LARGEST_RING : 4 * LARGEST_RING};
    while (sampler->ring_size * sampler->cpus > ALL_RINGS && sampler->ring_size > LARGEST_RING / 8)
        sampler->ring_size /= 2;
    if (!sample_source_choose(&sampler->source, period, error))
        return false;
    const uint64_t shortest = MAX(MILLISECOND, QUICK_COST_RATIO * sampler->source.interrupt_cost);
    sampler->quickening = (uint32_t)MAX(MIN(MOST_QUICKENING, period / shortest), 1);
    fit_copy(sampler);
    return true;
}

static int add_rings(struct sampler *sampler)
{
    const int failure = perf_rings_add(&sampler->rings, sampler->cpus, sampler->ring_size);
    return failure || sampler->period
               ? failure
               : perf_rings_add(&sampler->rings, sampler->cpus, sampler->ring_size / 4);
}

/* Rings are locked memory, of which a user without privilege has little. */
bool sampler_open(struct sampler *sampler, struct error *error)
{
    int failure;
    while ((failure = add_rings(sampler)) && sampler->ring_size > SMALLEST_RING) {
        perf_rings_close(&sampler->rings);
        sampler->ring_size /= 2;
    }
    if (failure)
        return fail_errno(error, failure, "cannot make room for samples; see `ulimit -l` and `ulimit -n`");
    fit_copy(sampler);
    failure = perf_rings_start(&sampler->rings);
    return !failure || fail_errno(error, failure, "cannot start a thread");
}

static struct perf_event_attr attributes_for(const struct sampler *sampler, size_t ring)
{
    struct perf_event_attr attributes = sampler->source.attributes;
    if (ring >= sampler->cpus) {
        attributes = layout_attributes(PERF_TYPE_SOFTWARE, PERF_COUNT_SW_DUMMY);
        attributes.read_format = PERF_FORMAT_LOST;
        attributes.context_switch = 1;
    }
    if (ring >= sampler->cpus || sampler->period)
        attributes.mmap = attributes.mmap2 = attributes.task = attributes.comm = attributes.comm_exec = 1;
    return attributes;
}

static bool should_be_on(const struct sampler *sampler, const struct sampler_event *event)
{
    return sampler->is_on && event->is_quick == sampler->is_quick;
}

static void set_state(const struct sampler *sampler, bool on)
{
    vec_each (event, &sampler->events)
        if (should_be_on(sampler, event) == on)
            ioctl(event->fd, on ? PERF_EVENT_IOC_ENABLE : PERF_EVENT_IOC_DISABLE, 0);
}

struct subject {
    int id; /* this and `flags` are as for perf_event_open */
    unsigned long flags;
    enum heirs heirs;
    bool at_exec, is_quick;
};

static int add_to_ring(struct sampler *sampler, const struct subject *subject, size_t ring)
{
    const int owner = sampler->rings.all.items[ring].owner;
    struct perf_event_attr attributes = attributes_for(sampler, ring);
    if (owner < 0)
        return 0;
    attributes.inherit = subject->heirs != HEIRS_NONE;
    attributes.inherit_thread = attributes.inherit && subject->heirs != HEIRS_DESCENDANTS;
    attributes.remove_on_exec = subject->heirs == HEIRS_THREADS_UNTIL_EXEC;
    attributes.enable_on_exec = subject->at_exec;
    attributes.sample_period /= subject->is_quick ? MAX(sampler->quickening, 1) : 1;
    const int fd = perf_open(&attributes, subject->id, sampler->rings.all.items[ring].cpu, subject->flags);
    if (fd < 0)
        return errno == ENODEV ? 0 : errno;
    const struct sampler_event *event =
        vec_push(&sampler->events, (struct sampler_event){fd, subject->is_quick});
    if (ioctl(fd, PERF_EVENT_IOC_SET_OUTPUT, owner) != 0)
        return errno;
    if (should_be_on(sampler, event))
        ioctl(fd, PERF_EVENT_IOC_ENABLE, 0);
    return 0;
}

/* Adds all of a subject's events, or none. */
static int add(struct sampler *sampler, struct subject subject)
{
    const size_t before = sampler->events.count;
    int failure = 0;
    for (size_t ring = 0; !failure && ring < sampler->rings.all.count; ring++)
        failure = add_to_ring(sampler, &subject, ring);
    while (failure && sampler->events.count > before)
        close(sampler->events.items[--sampler->events.count].fd);
    return failure;
}

static void add_tally(int event, struct sampler_tally *tally)
{
    uint64_t values[2];
    if (read(event, values, sizeof values) == sizeof values) {
        tally->counted += values[0];
        tally->lost += values[1];
    }
}

static void close_events(struct sampler *sampler, bool (*should_go)(const struct sampler_event *event))
{
    size_t kept = 0;
    vec_each (event, &sampler->events) {
        if (!should_go || should_go(event)) {
            add_tally(event->fd, &sampler->of_closed);
            close(event->fd);
        } else {
            sampler->events.items[kept++] = *event;
        }
    }
    sampler->events.count = sampler->events_after_pruning = kept;
}

/* An event hangs up once its thread and all that inherited it have exited. */
static bool is_spent(const struct sampler_event *event)
{
    return poll(&(struct pollfd){.fd = event->fd}, 1, 0) > 0;
}

static bool is_quick(const struct sampler_event *event)
{
    return event->is_quick;
}

static void give_up_quickening(struct sampler *sampler)
{
    sampler_quicken(sampler, false);
    sampler->quickening = 1;
    close_events(sampler, is_quick);
}

int sampler_add_thread(struct sampler *sampler, pid_t tid, enum heirs heirs, bool at_exec)
{
    struct rlimit limit = {0};
    getrlimit(RLIMIT_NOFILE, &limit);
    if (sampler->events.count > 2 * sampler->events_after_pruning + 16 * sampler->cpus)
        close_events(sampler, is_spent);
    if (sampler->quickening > 1 && sampler->events.count > MIN(limit.rlim_cur / 4, MOST_EVENTS_TO_QUICKEN))
        give_up_quickening(sampler);
    if (sampler->events.count + 3 * sampler->rings.all.count + SPARE_DESCRIPTORS > limit.rlim_cur)
        return EMFILE;
    sampler->has_heirs = true;
    const int failure = add(sampler, (struct subject){tid, .heirs = heirs, .at_exec = at_exec});
    return failure || sampler->quickening == 1
               ? failure
               : add(sampler, (struct subject){tid, .heirs = heirs, .is_quick = true});
}

int sampler_add_many(struct sampler *sampler, int cgroup)
{
    const int failure =
        add(sampler, (struct subject){cgroup, .flags = cgroup >= 0 ? PERF_FLAG_PID_CGROUP : 0});
    sampler->quickening = failure ? sampler->quickening : 1; /* their period runs on from thread to thread */
    return failure;
}

void sampler_clear(struct sampler *sampler)
{
    close_events(sampler, NULL);
}

void sampler_switch(struct sampler *sampler, bool on)
{
    sampler->is_on = on;
    set_state(sampler, on);
}

/* For a moment both sets are on, so that no report of a mapping is missed. */
void sampler_quicken(struct sampler *sampler, bool quick)
{
    if (sampler->quickening == 1 || sampler->is_quick == quick)
        return;
    sampler->is_quick = quick;
    set_state(sampler, true);
    set_state(sampler, false);
}

static bool is_of_quick_event(const struct sampler *sampler, const struct observation *seen)
{
    return seen->kind == SEEN_STACK && seen->period < sampler->source.attributes.sample_period;
}

/* The choice is random, since like processes would keep in step with any pattern. */
static bool is_surplus(struct sampler *sampler, const struct observation *seen)
{
    if (!is_of_quick_event(sampler, seen))
        return false;
    const uint32_t many = (uint32_t)(sampler->source.attributes.sample_period / MAX(seen->period, 1));
    if (sampler->quick_samples++ % many == 0)
        sampler->chosen = (uint32_t)rand_r(&sampler->seed) % many;
    return sampler->quick_samples % many != sampler->chosen;
}

static uint64_t key_of(pid_t tid, size_t ring)
{
    return (uint64_t)ring << 32 | (uint32_t)tid;
}

/* A thread that was born while its process was being attached may have inherited events and got its own too.
 */
static bool is_double(struct sampler *sampler, const struct observation *seen, size_t ring)
{
    if (seen->kind == SEEN_BIRTH || seen->kind == SEEN_EXIT || seen->kind == SEEN_EXEC)
        for (size_t each = 0; each < 2 * sampler->cpus; each++)
            table_remove(&sampler->first_events, key_of(seen->tid, each));
    if (seen->kind < SEEN_STACK || seen->kind > SEEN_SWITCH_IN)
        return false;
    ring += is_of_quick_event(sampler, seen) ? sampler->cpus : 0;
    const uint64_t first = (uintptr_t)table_get(&sampler->first_events, key_of(seen->tid, ring));
    if (!first)
        table_put(&sampler->first_events, key_of(seen->tid, ring), (void *)(uintptr_t)seen->event);
    return first && first != seen->event;
}

bool sampler_next(struct sampler *sampler, struct observation *out)
{
    do {
        perf_rings_release(&sampler->rings, sampler->current);
        sampler->current = perf_rings_take(&sampler->rings);
        if (!sampler->current)
            return false;
        observation_read(sampler->current, out);
    } while ((sampler->has_heirs && is_double(sampler, out, sampler->current->ring)) ||
             is_surplus(sampler, out));
    out->lost_only_stacks = !sampler->period && sampler->current->ring < sampler->cpus;
    return true;
}

uint64_t sampler_cost(const struct sampler *sampler, struct ring_tally tally)
{
    return tally.samples * (STACK_COST + sampler->source.interrupt_cost) +
           tally.stack_bytes * KILOBYTE_COST / 1024 + tally.others * REPORT_COST;
}

struct sampler_tally sampler_tally(const struct sampler *sampler)
{
    struct sampler_tally tally = sampler->of_closed;
    vec_each (event, &sampler->events)
        add_tally(event->fd, &tally);
    return tally;
}

void sampler_close(struct sampler *sampler)
{
    sampler_clear(sampler);
    free(sampler->current);
    perf_rings_close(&sampler->rings);
    table_free(&sampler->first_events);
    vec_free(&sampler->events);
}
