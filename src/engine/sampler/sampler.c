/* Only an event that is bound to a CPU can both pass to new threads and have a ring, so there is one for each
 * thread and CPU. */
#include "engine/sampler/sampler.h"

#include "base/clock.h"
#include "engine/sampler/layout.h"

#include <errno.h>
#include <poll.h>
#include <sys/ioctl.h>

enum {
    DEEPEST_COPY = 60 << 10, /* a whole record must be under 64 KB */
    SHALLOWEST_COPY = 8 << 10,
    COPY_AT_SWITCH = 16 << 10,
    COPIED_EACH_SECOND = 16 << 20, /* at most, on one CPU, unless the copies are at their shallowest */
    LARGEST_RING = 4 << 20,
    SMALLEST_RING = 64 << 10,
    ALL_RINGS = 64 << 20,
    SAMPLES_IN_RING = 8, /* at least */

    /* In nanoseconds, in a virtual machine. */
    INTERRUPT_COST = 10000,
    STACK_COST = 2000,
    KILOBYTE_COST = 120,
    REPORT_COST = 300,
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

/* Adds all of a subject's events, or none. */
static int add(struct sampler *sampler, int subject, unsigned long flags, struct perf_event_attr passing)
{
    const size_t before = sampler->events.count;
    int failure = 0;
    for (size_t ring = 0; !failure && ring < sampler->rings.all.count; ring++) {
        const int owner = sampler->rings.all.items[ring].owner;
        struct perf_event_attr attributes = attributes_for(sampler, ring);
        attributes.inherit = passing.inherit;
        attributes.inherit_thread = passing.inherit_thread;
        attributes.remove_on_exec = passing.remove_on_exec;
        attributes.enable_on_exec = passing.enable_on_exec;
        const int event =
            owner < 0 ? -1 : perf_open(&attributes, subject, (int)(ring % sampler->cpus), flags);
        if (event >= 0)
            vec_push(&sampler->events, event);
        if (event < 0 ? owner >= 0 && errno != ENODEV : ioctl(event, PERF_EVENT_IOC_SET_OUTPUT, owner) != 0)
            failure = errno;
        else if (event >= 0 && sampler->is_on)
            ioctl(event, PERF_EVENT_IOC_ENABLE, 0);
    }
    while (failure && sampler->events.count > before)
        close(sampler->events.items[--sampler->events.count]);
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

/* An event hangs up once its thread and all that inherited it have exited. */
static void prune(struct sampler *sampler, bool all)
{
    size_t kept = 0;
    vec_each (event, &sampler->events) {
        if (all || poll(&(struct pollfd){.fd = *event}, 1, 0) > 0) {
            add_tally(*event, &sampler->of_closed);
            close(*event);
        } else {
            sampler->events.items[kept++] = *event;
        }
    }
    sampler->events.count = sampler->events_after_pruning = kept;
}

int sampler_add_thread(struct sampler *sampler, pid_t tid, enum heirs heirs, bool at_exec)
{
    if (sampler->events.count > 2 * sampler->events_after_pruning + 16 * sampler->cpus)
        prune(sampler, false);
    sampler->has_heirs = true;
    return add(sampler, tid, 0,
               (struct perf_event_attr){.inherit = 1,
                                        .inherit_thread = heirs != HEIRS_DESCENDANTS,
                                        .remove_on_exec = heirs == HEIRS_THREADS_UNTIL_EXEC,
                                        .enable_on_exec = at_exec});
}

int sampler_add_many(struct sampler *sampler, int cgroup)
{
    return add(sampler, cgroup, cgroup >= 0 ? PERF_FLAG_PID_CGROUP : 0, (struct perf_event_attr){0});
}

void sampler_clear(struct sampler *sampler)
{
    prune(sampler, true);
}

void sampler_switch(struct sampler *sampler, bool on)
{
    sampler->is_on = on;
    vec_each (event, &sampler->events)
        ioctl(*event, on ? PERF_EVENT_IOC_ENABLE : PERF_EVENT_IOC_DISABLE, 0);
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
        for (size_t each = 0; each < sampler->rings.all.count; each++)
            table_remove(&sampler->first_events, key_of(seen->tid, each));
    if (seen->kind < SEEN_STACK || seen->kind > SEEN_SWITCH_IN)
        return false;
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
    } while (sampler->has_heirs && is_double(sampler, out, sampler->current->ring));
    out->lost_only_stacks = !sampler->period && sampler->current->ring < sampler->cpus;
    return true;
}

uint64_t sampler_cost(const struct sampler *sampler, struct ring_tally tally)
{
    return tally.samples * (STACK_COST + (sampler->period ? INTERRUPT_COST : 0)) +
           tally.stack_bytes * KILOBYTE_COST / 1024 + tally.others * REPORT_COST;
}

struct sampler_tally sampler_tally(const struct sampler *sampler)
{
    struct sampler_tally tally = sampler->of_closed;
    vec_each (event, &sampler->events)
        add_tally(*event, &tally);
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
