#include "run/bench/counters.h"

#include <errno.h>
#include <linux/perf_event.h>
#include <sys/syscall.h>
#include <unistd.h>

static const struct kind {
    const char *name;
    uint32_t type, config;
} kinds[COUNTER_KINDS] = {
    {"task_clock_ns", PERF_TYPE_SOFTWARE, PERF_COUNT_SW_TASK_CLOCK},
    {"context_switches", PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CONTEXT_SWITCHES},
    {"cpu_migrations", PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CPU_MIGRATIONS},
    {"page_faults", PERF_TYPE_SOFTWARE, PERF_COUNT_SW_PAGE_FAULTS},
    {"cycles", PERF_TYPE_HARDWARE, PERF_COUNT_HW_CPU_CYCLES},
    {"instructions", PERF_TYPE_HARDWARE, PERF_COUNT_HW_INSTRUCTIONS},
    {"branches", PERF_TYPE_HARDWARE, PERF_COUNT_HW_BRANCH_INSTRUCTIONS},
    {"branch_misses", PERF_TYPE_HARDWARE, PERF_COUNT_HW_BRANCH_MISSES},
    {"cache_references", PERF_TYPE_HARDWARE, PERF_COUNT_HW_CACHE_REFERENCES},
    {"cache_misses", PERF_TYPE_HARDWARE, PERF_COUNT_HW_CACHE_MISSES},
};

const char *counter_name(enum counter_kind kind)
{
    return kinds[kind].name;
}

static struct counter open_counter(const struct kind *kind, bool is_user_only)
{
    struct perf_event_attr wanted = {
        .size = sizeof wanted,
        .type = kind->type,
        .config = kind->config,
        .read_format = PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING,
        .disabled = 1,
        .inherit = 1,
        .enable_on_exec = 1,
        .exclude_kernel = is_user_only,
        .exclude_hv = is_user_only,
    };
    const int fd = (int)syscall(SYS_perf_event_open, &wanted, 0, -1, -1, PERF_FLAG_FD_CLOEXEC);
    const enum absence absence = fd >= 0                             ? PRESENT
                                 : errno == EACCES || errno == EPERM ? NOT_PERMITTED
                                                                     : NOT_SUPPORTED;
    return (struct counter){fd, absence, is_user_only, .share = 1};
}

/* Without the kernel's part, the task clock is still whole. The other software counters would be 0, or short.
 */
void counters_open(struct counter counters[COUNTER_KINDS])
{
    for (size_t i = 0; i < COUNTER_KINDS; i++) {
        const bool is_hardware = kinds[i].type == PERF_TYPE_HARDWARE;
        counters[i] = open_counter(&kinds[i], false);
        if (counters[i].absence == NOT_PERMITTED && (is_hardware || i == COUNTER_TASK_CLOCK))
            counters[i] = open_counter(&kinds[i], true);
        counters[i].is_user_only &= is_hardware && counters[i].absence == PRESENT;
    }
}

void counter_scale(struct counter *counter, uint64_t count, uint64_t enabled, uint64_t running)
{
    counter->absence = running ? PRESENT : NOT_COUNTED;
    counter->share = running && running < enabled ? (double)running / (double)enabled : 1;
    counter->value = counter->share < 1 ? (uint64_t)((double)count / counter->share) : count;
}

void counter_read(struct counter *counter)
{
    uint64_t words[3];
    if (counter->fd < 0)
        return;
    if (read(counter->fd, words, sizeof words) == sizeof words)
        counter_scale(counter, words[0], words[1], words[2]);
    else
        counter->absence = NOT_COUNTED;
}

void counters_close(struct counter counters[COUNTER_KINDS])
{
    for (size_t i = 0; i < COUNTER_KINDS; i++)
        close_fd(&counters[i].fd);
}
