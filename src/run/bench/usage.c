#include "run/bench/usage.h"

#include "base/clock.h"
#include "base/file.h"

#include <stdio.h>
#include <time.h>
#include <unistd.h>

enum {
    PROC_PATH = 64,
    MOST_TEXT = 2048,
    MOST_PROCESSES = 100000,
    /* Fields of a stat file, as proc(5) counts them. */
    STAT_STATE = 3,
    STAT_USER = 14,
    STAT_SYSTEM,
    STAT_CHILDREN_USER,
    STAT_CHILDREN_SYSTEM,
    STAT_RESIDENT = 24,
};

static bool read_about(pid_t pid, const char *file, struct text *out)
{
    char path[PROC_PATH];
    snprintf(path, sizeof path, "/proc/%d/%s", pid, file);
    return file_read(path, MOST_TEXT, out);
}

size_t traffic_read(pid_t pid, uint64_t traffic[TRAFFIC_KINDS])
{
    static const char *const keys[] = {"rchar:", "\nwchar:", "\nread_bytes:", "\nwrite_bytes:"};
    CLEANUP(text_free) struct text text = {0};
    read_about(pid, "io", &text);
    for (size_t i = 0; i < TRAFFIC_KINDS; i++) {
        const char *line = strstr(text_string(&text), keys[i]);
        traffic[i] = line ? strtoull(line + strlen(keys[i]), NULL, 10) : 0;
    }
    return text.length;
}

void descendants_list(pid_t root, struct pid_list *out)
{
    size_t next = out->count;
    procfs_list_children(root, out);
    for (; next < MIN(out->count, MOST_PROCESSES); next++)
        procfs_list_children(out->items[next], out);
}

static uint64_t cpu_time_of(pid_t pid, uint64_t otherwise)
{
    clockid_t clock;
    struct timespec time;
    if (clock_getcpuclockid(pid, &clock) != 0 || clock_gettime(clock, &time) != 0)
        return otherwise;
    return (uint64_t)time.tv_sec * SECOND + (uint64_t)time.tv_nsec;
}

static void add_process(struct usage *usage, pid_t pid)
{
    CLEANUP(text_free) struct text line = {0};
    char *at = read_about(pid, "stat", &line) ? strrchr(text_string(&line), ')') : NULL;
    if (!at || strlen(at) < strlen(") S "))
        return;
    uint64_t fields[STAT_RESIDENT + 1], traffic[TRAFFIC_KINDS];
    usage->processes += at[strlen(") ")] != 'Z';
    at += strlen(") S ");
    for (int i = STAT_STATE + 1; i <= STAT_RESIDENT; i++)
        fields[i] = strtoull(at, &at, 10);
    const uint64_t tick = SECOND / (uint64_t)sysconf(_SC_CLK_TCK);
    usage->user += (fields[STAT_USER] + fields[STAT_CHILDREN_USER]) * tick;
    usage->system += (fields[STAT_SYSTEM] + fields[STAT_CHILDREN_SYSTEM]) * tick;
    usage->cpu += cpu_time_of(pid, (fields[STAT_USER] + fields[STAT_SYSTEM]) * tick) +
                  (fields[STAT_CHILDREN_USER] + fields[STAT_CHILDREN_SYSTEM]) * tick;
    usage->memory += fields[STAT_RESIDENT] * (uint64_t)sysconf(_SC_PAGESIZE);
    traffic_read(pid, traffic);
    for (size_t i = 0; i < TRAFFIC_KINDS; i++)
        usage->traffic[i] += traffic[i];
}

/* Parents come first, so a child that is waited for meanwhile is counted late, and never twice. */
void usage_add_descendants(struct usage *usage, pid_t root)
{
    struct pid_list pids = {0};
    descendants_list(root, &pids);
    vec_each (pid, &pids)
        add_process(usage, *pid);
    vec_free(&pids);
}
