#include "target/limits.h"

#include "base/file.h"
#include "base/memory.h"
#include "target/cgroup_limits.h"

#include <errno.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>

enum {
    PROC_PATH = 64,
    MOST_TABLE = 4096,
};

void limits_add(struct limits *limits, const char *name, const char *text)
{
    if (limits->count == MOST_LIMITS)
        return;
    struct limit *limit = &limits->items[limits->count++];
    *limit = (struct limit){0};
    snprintf(limit->name, sizeof limit->name, "%s", name);
    if (snprintf(limit->text, sizeof limit->text, "%s", text) >= (int)sizeof limit->text)
        memcpy(limit->text + sizeof limit->text - sizeof "...", "...", sizeof "...");
}

void limits_add_number(struct limits *limits, const char *name, int64_t number)
{
    char digits[24];
    snprintf(digits, sizeof digits, "%ld", number);
    if (limits->count == MOST_LIMITS)
        return;
    limits_add(limits, name, digits);
    limits->items[limits->count - 1].is_number = true;
}

static void add_scheduling(struct limits *limits, pid_t pid)
{
    static const char *const policies[] = {"other", "fifo", "rr", "batch", "iso", "idle", "deadline", "ext"};
    char path[PROC_PATH];
    CLEANUP(text_free) struct text cpus = {0};
    snprintf(path, sizeof path, "/proc/%d/status", pid);
    if (file_read_field(path, "Cpus_allowed_list", &cpus))
        limits_add(limits, "affinity", text_string(&cpus));
    errno = 0;
    const int nice = getpriority(PRIO_PROCESS, (id_t)pid);
    if (!errno)
        limits_add_number(limits, "nice", nice);
    const int policy = sched_getscheduler(pid) & ~SCHED_RESET_ON_FORK;
    if (policy >= 0 && policy < (int)COUNT_OF(policies))
        limits_add(limits, "scheduler", policies[policy]);
}

/* The soft limits. Unlike prlimit, this file needs no privilege. */
static void add_resources(struct limits *limits, pid_t pid)
{
    static const char *const rows[][2] = {
        {"Max address space", "rlimit.as"},      {"Max cpu time", "rlimit.cpu"},
        {"Max data size", "rlimit.data"},        {"Max file size", "rlimit.fsize"},
        {"Max locked memory", "rlimit.memlock"}, {"Max open files", "rlimit.nofile"},
        {"Max processes", "rlimit.nproc"},       {"Max stack size", "rlimit.stack"},
    };
    char path[PROC_PATH];
    CLEANUP(text_free) struct text table = {0};
    snprintf(path, sizeof path, "/proc/%d/limits", pid);
    file_read(path, MOST_TABLE, &table);
    for (size_t i = 0; i < COUNT_OF(rows); i++) {
        const char *row = strstr(text_string(&table), rows[i][0]);
        if (!row)
            continue;
        char *end;
        const int64_t soft = strtoll(row + strlen(rows[i][0]), &end, 10);
        if (end != row + strlen(rows[i][0]))
            limits_add_number(limits, rows[i][1], soft);
    }
}

void limits_read(pid_t pid, const char *cgroup, struct limits *out)
{
    out->count = 0;
    cgroup_limits_add(out, pid, cgroup);
    if (!pid)
        return;
    add_scheduling(out, pid);
    add_resources(out, pid);
}
