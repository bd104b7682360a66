/* The kernel's peak of resident memory outlives an exec, so a small command would show the size of glim. The
 * child therefore drops its copy of glim's pages, and resets the peak. */
#include "run/bench/launch.h"

#include "base/file.h"
#include "base/match.h"
#include "base/memory.h"
#include "target/bare_call.h"

#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

enum {
    MOST_RANGES = 512,
    MOST_MAPS = 256 * 1024,
    PAGE = 4096,
    COULD_NOT_RUN = 127,
};

/* All that the child needs after that, on its stack. */
struct luggage {
    char path[PATH_MAX];
    char *const *command, *const *environment;
    sigset_t mask;
    size_t range_count;
    struct range {
        uint64_t start, end;
    } ranges[MOST_RANGES];
};

static void add_range(struct luggage *luggage, uint64_t start, uint64_t end)
{
    if (start < end && luggage->range_count < MOST_RANGES)
        luggage->ranges[luggage->range_count++] = (struct range){start, end};
}

/* The kernel writes to the memory around the thread pointer, for restartable sequences. */
static void list_disposable(struct luggage *luggage)
{
    const uint64_t thread = (uint64_t)__builtin_thread_pointer() / PAGE * PAGE;
    CLEANUP(text_free) struct text maps = {0};
    file_read("/proc/self/maps", MOST_MAPS, &maps);
    text_string(&maps);
    for (char *rest = maps.bytes, *line; (line = strsep(&rest, "\n")) && rest;) {
        const uint64_t start = strtoull(line, &line, 16), end = strtoull(line + 1, &line, 16);
        const bool holds_luggage = (uint64_t)luggage >= start && (uint64_t)luggage < end;
        if (holds_luggage || ends_with(line, "[stack]") || !starts_with(line, " r"))
            continue;
        add_range(luggage, start, MIN(end, thread - PAGE));
        add_range(luggage, MAX(start, thread + 2 * (uint64_t)PAGE), end);
    }
}

/* It takes the C library's data away, and so calls nothing. */
__attribute__((noinline, no_sanitize("address", "undefined"))) static _Noreturn void
become_command(const struct luggage *luggage, struct launch_report *report)
{
    const long peak = bare_call(SYS_open, (long)"/proc/self/clear_refs", O_WRONLY | O_CLOEXEC, 0, 0);
    const char reset = '5';
    for (const struct range *range = luggage->ranges; range < luggage->ranges + luggage->range_count; range++)
        bare_call(SYS_madvise, (long)range->start, (long)(range->end - range->start), MADV_DONTNEED, 0);
    report->written = bare_call(SYS_write, peak, (long)&reset, 1, 0) == 1;
    bare_call(SYS_rt_sigprocmask, SIG_SETMASK, (long)&luggage->mask, 0, _NSIG / 8);
    bare_call(SYS_getrusage, RUSAGE_SELF, (long)&report->used, 0, 0);
    bare_call(SYS_clock_gettime, CLOCK_MONOTONIC, (long)&report->began, 0, 0);
    report->failure = (int)-bare_call(SYS_execve, (long)luggage->path, (long)luggage->command,
                                      (long)luggage->environment, 0);
    for (;;)
        bare_call(SYS_exit_group, COULD_NOT_RUN, 0, 0, 0);
}

pid_t launch_command(const struct launch *launch, struct launch_report *report)
{
    struct luggage luggage = {.command = launch->command, .environment = environ, .mask = launch->mask};
    snprintf(luggage.path, sizeof luggage.path, "%s", launch->path);
    list_disposable(&luggage);
    const pid_t pid = fork();
    if (pid != 0)
        return pid;
    for (int i = 0; i < (int)COUNT_OF(launch->streams); i++)
        if (launch->streams[i] >= 0)
            dup2(launch->streams[i], i);
    become_command(&luggage, report);
}
