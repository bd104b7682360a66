#include "run/bench/bench.h"

#include "base/clock.h"
#include "base/match.h"
#include "run/bench/progress.h"
#include "run/bench/records.h"
#include "run/signals.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <sys/wait.h>
#include <unistd.h>

#define FIRST_GLANCE (10 * MILLISECOND)
#define LONGEST_SLEEP (100 * MILLISECOND)

enum {
    SAMPLING_COST = 20, /* a sample of a large tree takes at most one part in this of a core */
    LAST_PATIENCE_MS = 1000,
};

struct bench {
    const struct bench_setup *setup;
    struct launch launch;
    struct output output;
    struct view *view;
    struct progress progress;
    int signals;
    bool is_stopped, has_traffic;
    int status;
    size_t strays;
};

static void flush(struct bench *bench)
{
    if (bench->output.is_terminal && bench->output.pending.length)
        progress_erase(&bench->progress);
    output_flush(&bench->output);
}

/* Whether the keeper has ended. */
static bool sleep_until(struct bench *bench, const struct keeper *keeper, uint64_t time)
{
    const uint64_t now = monotonic_now(), pause = MIN(time - MIN(time, now), LONGEST_SLEEP);
    struct pollfd waits[] = {{.fd = keeper->pidfd, .events = POLLIN},
                             {.fd = bench->signals, .events = POLLIN}};
    ppoll(waits, COUNT_OF(waits), &(struct timespec){.tv_nsec = (long)pause}, NULL);
    if (signals_take(bench->signals) || bench->output.failure) {
        bench->is_stopped = true;
        keeper_stop(keeper);
    }
    return waits[0].revents != 0;
}

static uint64_t own_cpu_time(void)
{
    struct timespec time = {0};
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
    return (uint64_t)time.tv_sec * SECOND + (uint64_t)time.tv_nsec;
}

/* `records` is NULL for a warm-up. A run may end before its first sample, so its memory is looked at sooner.
 */
static void watch(struct bench *bench, const struct keeper *keeper, struct run_records *records)
{
    const uint64_t period = bench->setup->period, start = monotonic_now();
    uint64_t due = records ? start + period : UINT64_MAX,
             glance = records ? start + FIRST_GLANCE : UINT64_MAX;
    while (!sleep_until(bench, keeper, MIN(due, glance))) {
        const uint64_t began = keeper_began(keeper), now = monotonic_now();
        progress_draw(&bench->progress, began ? now - began : 0);
        if (!records || now < MIN(due, glance))
            continue;
        const uint64_t spent = own_cpu_time();
        const struct moment_of_run moment = {now, keeper_usage(keeper)};
        const bool is_under_way = began && !keeper->cost->ended && !bench->is_stopped;
        glance = now - start < period / 2 ? now + (now - start) : UINT64_MAX;
        if (is_under_way)
            records->most_memory = MAX(records->most_memory, moment.usage.memory);
        if (now < due)
            continue;
        if (is_under_way && now > began + period / 2)
            records_sample(records, began, moment);
        due = MAX(due + period, now + MAX(period / 2, SAMPLING_COST * (own_cpu_time() - spent)));
        flush(bench);
    }
}

static bool refuse_failure(struct bench *bench, const struct run_cost *cost, struct error *error)
{
    CLEANUP(text_free) struct text run = {0};
    const char *name = bench->launch.command[0],
               *advice = bench->setup->shows_output ? "" : "; --show-output shows what it prints";
    progress_name_run(&bench->progress, &run);
    bench->status = run_status(cost);
    if (WIFSIGNALED(cost->status))
        return fail(error, "%s failed: %s was killed by signal %d (%s)%s", text_string(&run), name,
                    WTERMSIG(cost->status), strsignal(WTERMSIG(cost->status)), advice);
    return fail(error, "%s failed: %s exited with status %d%s", text_string(&run), name, bench->status,
                advice);
}

static bool run_once(struct bench *bench, struct error *error)
{
    struct progress *progress = &bench->progress;
    const bool counts = progress->done >= progress->warm_ups;
    struct run_records records = {bench->view, progress->done - progress->warm_ups + 1, bench->setup->period,
                                  .has_traffic = bench->has_traffic};
    CLEANUP(keeper_close) struct keeper keeper;
    progress_draw(progress, 0);
    if (!keeper_start(&keeper, &bench->launch, error))
        return false;
    watch(bench, &keeper, counts ? &records : NULL);
    const struct run_cost *cost = keeper.cost;
    bench->is_stopped |= cost->was_stopped;
    if (cost->launch.failure)
        return fail_errno(error, cost->launch.failure, "cannot run %s", bench->launch.path);
    if (!cost->is_whole)
        return bench->is_stopped || fail(error, "the process that measures the run was killed");
    /* A command that the same signal ended has not failed. */
    if (bench->is_stopped && cost->status)
        return true;
    const uint64_t began = keeper_began(&keeper);
    if (counts)
        records_finish(&records, began ? began : cost->ended, cost);
    bench->strays += cost->total.processes;
    if (cost->status)
        return refuse_failure(bench, cost, error);
    progress_end_run(progress, cost->ended - began);
    return true;
}

static void take_leave(const struct bench *bench, uint64_t start, bool ok)
{
    const struct progress *progress = &bench->progress;
    const uint32_t done = progress->done - MIN(progress->done, progress->warm_ups);
    CLEANUP(text_free) struct text time = {0};
    duration_write(&time, monotonic_now() - start);
    if (bench->strays)
        say("the command left %zu process%s running; what they use after their run is not counted",
            bench->strays, bench->strays == 1 ? "" : "es");
    if (ok && done < progress->runs)
        say("stopped after %u of %u runs, in %s", done, progress->runs, text_string(&time));
    else if (ok && !progress->is_quiet)
        say("%u run%s in %s", done, done == 1 ? "" : "s", text_string(&time));
}

static bool run_all(struct bench *bench, struct error *error)
{
    const struct bench_setup *setup = bench->setup;
    const struct run_start start = targets_describe(setup->targets, setup->argv);
    bool ok = true;
    bench->view->operations->start(bench->view, &start);
    while (ok && !bench->is_stopped && bench->progress.done < setup->warm_ups + setup->runs) {
        flush(bench);
        output_drain(&bench->output, -1, bench->signals);
        bench->is_stopped = signals_take(bench->signals) || bench->output.failure;
        ok = bench->is_stopped || run_once(bench, error);
    }
    progress_erase(&bench->progress);
    bench->view->operations->finish(bench->view, &(struct run_summary){0});
    output_drain(&bench->output, bench->is_stopped ? LAST_PATIENCE_MS : -1, bench->signals);
    take_leave(bench, start.time, ok);
    return ok;
}

static bool is_standard_output(int fd)
{
    struct stat ours, standard;
    return fstat(fd, &ours) == 0 && fstat(STDOUT_FILENO, &standard) == 0 && ours.st_dev == standard.st_dev &&
           ours.st_ino == standard.st_ino;
}

/* Every run must get the same input, so it gets none. What it prints stays out of a saved run. */
static struct launch launch_of(const struct bench *bench, int nothing)
{
    const struct bench_setup *setup = bench->setup;
    const struct process *command = targets_command(setup->targets);
    struct launch launch = {
        command->path, command->command, setup->targets->first_mask, {nothing, nothing, nothing}};
    if (setup->shows_output) {
        launch.streams[STDOUT_FILENO] =
            setup->json && is_standard_output(bench->output.fd) ? STDERR_FILENO : -1;
        launch.streams[STDERR_FILENO] = -1;
    }
    return launch;
}

int bench_run(const struct bench_setup *setup, struct error *error)
{
    CLEANUP(close_fd) int nothing = open("/dev/null", O_RDWR | O_CLOEXEC);
    if (nothing < 0)
        return error_set_errno(error, errno, "cannot open /dev/null"), EXIT_FAILURE;
    CLEANUP(close_fd) int signals = signals_catch(error);
    struct bench bench = {.setup = setup, .signals = signals, .status = EXIT_FAILURE};
    if (signals < 0 || !output_open(&bench.output, setup->output, error))
        return EXIT_FAILURE;
    bench.launch = launch_of(&bench, nothing);
    bench.has_traffic = traffic_read(getpid(), (uint64_t[TRAFFIC_KINDS]){0}) > 0;
    bench.progress = (struct progress){setup->warm_ups, setup->runs, setup->quiet,
                                       .redraws = isatty(STDERR_FILENO) && !same(getenv("TERM"), "dumb") &&
                                                  !setup->shows_output};
    bench.view = (setup->json ? json_view_new : bench_view_new)(&bench.output);
    const bool ok = run_all(&bench, error);
    bench.view->operations->close(bench.view);
    return output_close(&bench.output, error) && ok ? EXIT_SUCCESS : bench.status;
}
