#include "engine/sampler/source.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/memory.h"
#include "engine/bpf/diagnose.h"
#include "engine/sampler/layout.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/ioctl.h>

#define CALIBRATION_TIME (10 * MILLISECOND)

enum {
    TRIAL_INTERRUPTS = 10 /* in that time */
};

static long setting(const char *path, long otherwise)
{
    CLEANUP(text_free) struct text line = {0};
    return file_read_line(path, &line) ? strtol(text_string(&line), NULL, 10) : otherwise;
}

bool sample_source_refusal(const char *what, int number, struct error *error)
{
    if ((number == EACCES || number == EPERM) && !has_tracing_capabilities())
        return fail(
            error,
            "no permission to %s (kernel.perf_event_paranoid is %ld); run glim as root, with sudo, or "
            "with CAP_PERFMON and CAP_SYS_PTRACE",
            what, setting("/proc/sys/kernel/perf_event_paranoid", 2));
    if (number == EMFILE || number == ENFILE)
        return fail(error,
                    "cannot %s: that takes a descriptor for each thread and CPU; raise `ulimit -Hn`, or name "
                    "its cgroup with --cgroup, --unit or --container",
                    what);
    return diagnose_refusal(what, number == EACCES ? EPERM : number, error);
}

static int try_on_self(const struct perf_event_attr *attributes)
{
    CLEANUP(close_fd) int event = perf_open(attributes, 0, -1, 0);
    return event < 0 ? errno : 0;
}

static uint64_t own_cpu_time(void)
{
    struct timespec time;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
    return (uint64_t)time.tv_sec * SECOND + (uint64_t)time.tv_nsec;
}

/* 0 without a counter that works; a hypervisor may offer one that stands still. */
static double cycles_per_nanosecond(void)
{
    const struct perf_event_attr attributes = layout_attributes(PERF_TYPE_HARDWARE, PERF_COUNT_HW_CPU_CYCLES);
    CLEANUP(close_fd) int event = perf_open(&attributes, 0, -1, 0);
    uint64_t cycles = 0;
    if (event < 0 || ioctl(event, PERF_EVENT_IOC_ENABLE, 0) != 0)
        return 0;
    const uint64_t start = own_cpu_time();
    for (const uint64_t end = monotonic_now() + CALIBRATION_TIME; monotonic_now() < end;)
        for (volatile int spin = 0; spin < 10000; spin++)
            continue;
    const uint64_t spent = own_cpu_time() - start;
    const double rate = read(event, &cycles, sizeof cycles) > 0 ? (double)cycles / (double)MAX(spent, 1) : 0;
    return rate > 0.2 && rate < 10 ? rate : 0;
}

/* The period is fixed, since the kernel's own search for a frequency starts each thread with a burst of
 * samples. A CPU with two kinds of core would count the cycles of only one kind, so it gets the clock. */
static void prefer_cycles(struct sample_source *source)
{
    const double rate = access("/sys/devices/cpu_atom", F_OK) == 0 ? 0 : cycles_per_nanosecond();
    struct perf_event_attr cycles = source->attributes;
    cycles.type = PERF_TYPE_HARDWARE;
    cycles.config = PERF_COUNT_HW_CPU_CYCLES;
    cycles.sample_period = (uint64_t)(rate * (double)cycles.sample_period);
    if (cycles.sample_period && !try_on_self(&cycles))
        *source = (struct sample_source){cycles, "cycles", .sees_kernel = source->sees_kernel};
}

/* Interrupts show as gaps between readings of the clock. Their cost differs fiftyfold between machines, since
 * a hypervisor may have to deliver each. */
static uint64_t measure_interrupt(const struct sample_source *source, uint64_t period)
{
    struct perf_event_attr attributes = source->attributes;
    attributes.sample_period = attributes.sample_period *
                               (CALIBRATION_TIME / TRIAL_INTERRUPTS / MICROSECOND) / (period / MICROSECOND);
    attributes.sample_type = IDENTITY_FIELDS;
    attributes.disabled = 0;
    CLEANUP(close_fd) int event = perf_open(&attributes, 0, -1, 0);
    uint64_t longest[TRIAL_INTERRUPTS * 3 / 4] = {0}; /* descending */
    for (uint64_t last = monotonic_now(), ran = 0, now; event >= 0 && ran < CALIBRATION_TIME; last = now) {
        now = monotonic_now();
        uint64_t gap = now - last;
        ran += MIN(gap, MILLISECOND / 2);
        for (size_t i = 0; i < COUNT_OF(longest); i++) {
            const uint64_t shorter = MIN(gap, longest[i]);
            longest[i] = MAX(gap, longest[i]);
            gap = shorter;
        }
    }
    return longest[COUNT_OF(longest) - 1];
}

bool sample_source_choose(struct sample_source *source, uint64_t period, struct error *error)
{
    const long fastest = setting("/proc/sys/kernel/perf_event_max_sample_rate", INT32_MAX);
    if (period && SECOND / period > (uint64_t)fastest)
        return fail(error,
                    "the kernel allows %ld samples a second; lower -F, or raise "
                    "kernel.perf_event_max_sample_rate",
                    fastest);
    *source =
        (struct sample_source){layout_attributes(PERF_TYPE_SOFTWARE, period ? PERF_COUNT_SW_CPU_CLOCK
                                                                            : PERF_COUNT_SW_CONTEXT_SWITCHES),
                               period ? "cpu-clock" : "context-switches", .counts_time = period != 0};
    struct perf_event_attr *attributes = &source->attributes;
    attributes->sample_period = period ? period : 1;
    attributes->sample_type |= STACK_FIELDS;
    attributes->sample_regs_user = SAMPLED_REGISTER_MASK;
    attributes->read_format = PERF_FORMAT_LOST;
    attributes->exclude_idle = period != 0;
    attributes->exclude_kernel = 0;
    int refusal = try_on_self(attributes);
    source->sees_kernel = !refusal;
    if (refusal && period) {
        attributes->exclude_kernel = attributes->exclude_callchain_kernel = 1;
        refusal = try_on_self(attributes);
    }
    if (refusal == EINVAL)
        return fail(error, "this kernel cannot count the samples that it loses; profiles need Linux 6.1");
    if (refusal)
        return sample_source_refusal(period ? "take samples" : "watch context switches", refusal, error);
    if (!period)
        return true;
    prefer_cycles(source);
    source->interrupt_cost = measure_interrupt(source, period);
    return true;
}
