#include "cluster/agent/server.h"

#include "base/clock.h"
#include "cluster/agent/pod_watch.h"
#include "cluster/agent/terms.h"
#include "cluster/agent/workplace.h"
#include "run/flight/kept.h"
#include "run/signals.h"

#include <errno.h>
#include <poll.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    SWEEP_PERIOD_MS = 30000,
    LOOK_PERIOD_MS = 20,
};

/* For recorders and sessions to end in order, and then to die. Together they fit in the pod's grace period.
 */
#define PATIENCE (5 * SECOND)
#define KILL_PATIENCE (3 * SECOND)

struct server {
    int signals, deaths, timer;
    struct pod_watch pods;
    bool has_expired;
};

static void reap(struct server *self)
{
    signals_take(self->deaths);
    int status;
    for (pid_t child; (child = waitpid(-1, &status, WNOHANG)) > 0;)
        pod_watch_reap(&self->pods, child, status);
}

/* A recorder that is still starting has no card yet, but it is a child, or soon will be. Sessions see to
 * the TTL themselves. */
static void list_workers(bool with_sessions, struct pid_list *out)
{
    struct card_list cards = {0};
    registry_find(NULL, &(struct target_choice){0}, &cards, &(struct error){0});
    vec_each (card, &cards)
        if (card->pid > 0)
            vec_push(out, card->pid);
    vec_free(&cards);
    procfs_list_children(getpid(), out);
    workplaces_sweep(with_sessions ? out : NULL);
}

static void stop_workers(struct server *self, bool with_sessions)
{
    const uint64_t deadline = monotonic_now() + PATIENCE;
    pod_watch_close(&self->pods);
    for (bool is_done = false; !is_done;) {
        struct pid_list workers = {0};
        const bool is_late = monotonic_now() > deadline;
        reap(self);
        list_workers(with_sessions, &workers);
        vec_each (worker, &workers)
            kill(*worker, is_late ? SIGKILL : SIGTERM);
        is_done = !workers.count || monotonic_now() > deadline + KILL_PATIENCE;
        poll(NULL, 0, workers.count ? LOOK_PERIOD_MS : 0);
        vec_free(&workers);
    }
    workplaces_sweep(NULL);
    registry_sweep();
    kept_drop_all();
}

static void expire(struct server *self, uint64_t expiry)
{
    struct error news;
    if (terms_hold(expiry, &news))
        return;
    stop_workers(self, false); /* each time, since a shell may have started a recorder */
    if (!self->has_expired)
        say("all recorders are stopped, and their dumps removed: %s", news.text);
    self->has_expired = true;
}

static void serve(struct server *self, uint64_t expiry)
{
    do {
        reap(self);
        expire(self, expiry);
        workplaces_sweep(NULL);
        const int pause = pod_watch_update(&self->pods);
        struct pollfd waits[] = {{self->timer, POLLIN, 0},
                                 {self->signals, POLLIN, 0},
                                 {self->deaths, POLLIN, 0},
                                 {self->pods.wake_fd, POLLIN, 0}};
        poll(waits, COUNT_OF(waits), MIN(pause, SWEEP_PERIOD_MS));
        if (waits[0].revents)
            close_fd(&self->timer);
    } while (!signals_take(self->signals));
    stop_workers(self, true);
}

static int catch_deaths(struct error *error)
{
    sigset_t deaths;
    sigemptyset(&deaths);
    sigaddset(&deaths, SIGCHLD);
    sigprocmask(SIG_BLOCK, &deaths, NULL);
    prctl(PR_SET_CHILD_SUBREAPER, 1);
    const int fd = signalfd(-1, &deaths, SFD_CLOEXEC | SFD_NONBLOCK);
    if (fd < 0)
        error_set_errno(error, errno, "cannot wait for signals");
    return fd;
}

bool server_run(const char *const *patterns, size_t pattern_count, uint64_t expiry, struct error *error)
{
    struct server self = {signals_catch(error), catch_deaths(error), terms_timer(expiry, error),
                          .pods = {patterns, pattern_count}};
    const bool ok = self.signals >= 0 && self.deaths >= 0 && self.timer >= 0;
    if (ok) {
        pod_watch_open(&self.pods);
        say("the agent, glim " GLIM_VERSION ", is ready");
        serve(&self, expiry);
    }
    close_fd(&self.signals);
    close_fd(&self.deaths);
    close_fd(&self.timer);
    return ok;
}
