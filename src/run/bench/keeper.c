#include "run/bench/keeper.h"

#include "base/clock.h"

#include <errno.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#define GRACE SECOND
#define PATIENCE (5 * SECOND)

static uint64_t nanoseconds_of(struct timeval time)
{
    return (uint64_t)time.tv_sec * SECOND + (uint64_t)time.tv_usec * MICROSECOND;
}

static uint64_t less(uint64_t amount, uint64_t part)
{
    return amount - MIN(amount, part);
}

static void charge(struct run_cost *cost, const struct rusage *used, const struct rusage *before)
{
    cost->reaped.user += less(nanoseconds_of(used->ru_utime), nanoseconds_of(before->ru_utime));
    cost->reaped.system += less(nanoseconds_of(used->ru_stime), nanoseconds_of(before->ru_stime));
    cost->reaped.cpu = cost->reaped.user + cost->reaped.system;
    cost->peak_memory = MAX(cost->peak_memory, (uint64_t)used->ru_maxrss * 1024);
    cost->switches += (uint64_t)(used->ru_nvcsw + used->ru_nivcsw - before->ru_nvcsw - before->ru_nivcsw);
    cost->faults += (uint64_t)(used->ru_minflt + used->ru_majflt - before->ru_minflt - before->ru_majflt);
}

/* A child's traffic is added to its parent's by the wait. False if none has ended. */
static bool reap_one(struct run_cost *cost, pid_t command)
{
    const uint64_t now = monotonic_now();
    uint64_t before[TRAFFIC_KINDS], after[TRAFFIC_KINDS];
    struct rusage used;
    int status;
    const size_t own = traffic_read(getpid(), before);
    const pid_t pid = wait4(-1, &status, WNOHANG | __WALL, &used);
    if (pid <= 0)
        return false;
    cost->has_traffic = traffic_read(getpid(), after) > 0;
    before[TRAFFIC_READ] += own;
    before[TRAFFIC_WRITTEN] += pid == command ? cost->launch.written : 0;
    for (size_t i = 0; i < TRAFFIC_KINDS; i++)
        cost->reaped.traffic[i] += less(after[i], before[i]);
    charge(cost, &used, pid == command ? &cost->launch.used : &(struct rusage){0});
    if (pid == command) {
        cost->status = status;
        cost->ended = now;
    }
    return true;
}

static void signal_all(int number)
{
    struct pid_list pids = {0};
    descendants_list(getpid(), &pids);
    vec_each (pid, &pids)
        kill(*pid, number);
    vec_free(&pids);
}

static void end_all(void)
{
    const uint64_t start = monotonic_now();
    signal_all(SIGTERM);
    for (pid_t pid; (pid = waitpid(-1, NULL, WNOHANG | __WALL)) >= 0 && monotonic_now() < start + PATIENCE;) {
        if (pid)
            continue;
        if (monotonic_now() > start + GRACE)
            signal_all(SIGKILL);
        nanosleep(&(struct timespec){.tv_nsec = 5 * MILLISECOND}, NULL);
    }
}

/* False if the run is to be stopped. Those signals have lower numbers than SIGCHLD, and so are taken first.
 */
static bool await_command(struct run_cost *cost, pid_t command, const sigset_t *awaited)
{
    while (!cost->ended) {
        const int number = sigwaitinfo(awaited, NULL);
        if (number > 0 && number != SIGCHLD)
            return false;
        while (reap_one(cost, command))
            continue;
    }
    return true;
}

/* /proc has the time of a process's finished children only to the tick, which would show in a timeline. */
static void refine_cpu_time(struct usage *usage, const struct run_cost *cost)
{
    struct counter clock = cost->counters[COUNTER_TASK_CLOCK];
    counter_read(&clock);
    if (!clock.absence)
        usage->cpu = clock.value;
}

static void keep(const struct launch *launch, struct run_cost *cost, pid_t parent)
{
    sigset_t awaited;
    sigprocmask(SIG_BLOCK, NULL, &awaited);
    const bool heeds_hangup = sigismember(&awaited, SIGHUP);
    sigemptyset(&awaited);
    sigaddset(&awaited, SIGCHLD);
    sigaddset(&awaited, SIGINT);
    sigaddset(&awaited, SIGTERM);
    if (heeds_hangup)
        sigaddset(&awaited, SIGHUP);
    sigprocmask(SIG_BLOCK, &awaited, NULL);
    prctl(PR_SET_CHILD_SUBREAPER, 1);
    prctl(PR_SET_PDEATHSIG, SIGTERM);
    if (getppid() != parent)
        return;
    const pid_t command = launch_command(launch, &cost->launch);
    if (command < 0) {
        cost->launch.failure = errno;
        return;
    }
    cost->was_stopped = !await_command(cost, command, &awaited);
    if (cost->was_stopped)
        return end_all();
    for (size_t i = 0; i < COUNTER_KINDS; i++)
        counter_read(&cost->counters[i]);
    cost->total = cost->reaped;
    usage_add_descendants(&cost->total, getpid());
    refine_cpu_time(&cost->total, cost);
    cost->is_whole = true;
}

bool keeper_start(struct keeper *keeper, const struct launch *launch, struct error *error)
{
    *keeper = (struct keeper){.pidfd = -1};
    void *shared =
        mmap(NULL, sizeof *keeper->cost, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (shared == MAP_FAILED)
        return fail_errno(error, errno, "cannot start %s", launch->path);
    keeper->cost = shared;
    counters_open(keeper->cost->counters);
    const pid_t parent = getpid();
    keeper->pid = fork();
    if (keeper->pid == 0) {
        keep(launch, keeper->cost, parent);
        _exit(EXIT_SUCCESS);
    }
    if (keeper->pid > 0)
        keeper->pidfd = (int)syscall(SYS_pidfd_open, keeper->pid, 0);
    return keeper->pidfd >= 0 || fail_errno(error, errno, "cannot start %s", launch->path);
}

uint64_t keeper_began(const struct keeper *keeper)
{
    const struct timespec began = keeper->cost->launch.began;
    return (uint64_t)began.tv_sec * SECOND + (uint64_t)began.tv_nsec;
}

struct usage keeper_usage(const struct keeper *keeper)
{
    struct usage usage = keeper->cost->reaped;
    const struct launch_report *launch = &keeper->cost->launch;
    usage_add_descendants(&usage, keeper->pid);
    usage.cpu =
        less(usage.cpu, nanoseconds_of(launch->used.ru_utime) + nanoseconds_of(launch->used.ru_stime));
    usage.traffic[TRAFFIC_WRITTEN] = less(usage.traffic[TRAFFIC_WRITTEN], launch->written);
    refine_cpu_time(&usage, keeper->cost);
    return usage;
}

void keeper_stop(const struct keeper *keeper)
{
    if (keeper->pid > 0)
        kill(keeper->pid, SIGTERM);
}

void keeper_close(struct keeper *keeper)
{
    keeper_stop(keeper);
    if (keeper->pid > 0)
        waitpid(keeper->pid, NULL, 0);
    close_fd(&keeper->pidfd);
    if (!keeper->cost)
        return;
    counters_close(keeper->cost->counters);
    munmap(keeper->cost, sizeof *keeper->cost);
}
