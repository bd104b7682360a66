#include "cluster/agent/pod_watch.h"

#include "base/clock.h"
#include "base/match.h"
#include "cluster/agent/child.h"
#include "cluster/agent/pod_pattern.h"
#include "run/flight/registry.h"

#include <dirent.h>
#include <errno.h>
#include <limits.h>
#include <signal.h>
#include <stdio.h>
#include <sys/inotify.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    MOST_RECORDED = 32,
    MOST_STARTING = 2, /* loading BPF takes memory, for a moment */
    MOST_ATTEMPTS = 3,
    SLOW_POLL_MS = 5000,
    QUICK_POLL_MS = 100,
};

/* For so long after its folder, a pod's cgroup is expected at any moment. */
#define YOUTH (5 * SECOND)
#define RETRY_PAUSE (2 * SECOND)

struct watched_pod {
    char title[NAME_MAX + 1], uid[NAME_MAX + 1]; /* the first is NAMESPACE/NAME */
    uint64_t seen_at, retry_at;
    uint64_t cgroup;  /* its id at present, or 0 */
    uint64_t settled; /* the cgroup that needs no further start: its recorder runs, or was stopped */
    pid_t child;      /* the `flight start`, and then the recorder; or 0 */
    unsigned attempts;
    bool is_starting, is_listed, was_refused, was_missed;
};

static const char *log_folder(void)
{
    const char *chosen = getenv("GLIM_POD_LOGS");
    return chosen && *chosen ? chosen : "/var/log/pods";
}

void pod_watch_open(struct pod_watch *watch)
{
    watch->wake_fd = watch->pattern_count ? inotify_init1(IN_NONBLOCK | IN_CLOEXEC) : -1;
}

static void take_folder(struct pod_watch *watch, char *words)
{
    const char *namespace = strsep(&words, "_"), *name = strsep(&words, "_"), *uid = words;
    bool fits = false;
    for (size_t i = 0; uid && *uid && i < watch->pattern_count; i++)
        fits |= pod_pattern_matches(watch->patterns[i], namespace, name);
    if (!fits)
        return;
    vec_each (pod, &watch->pods) {
        if (same(pod->uid, uid)) {
            pod->is_listed = true;
            return;
        }
    }
    struct watched_pod *pod =
        vec_push(&watch->pods, (struct watched_pod){.seen_at = monotonic_now(), .is_listed = true});
    snprintf(pod->title, sizeof pod->title, "%s/%s", namespace, name);
    snprintf(pod->uid, sizeof pod->uid, "%s", uid);
}

static void list_pods(struct pod_watch *watch)
{
    char news[4096];
    while (read(watch->wake_fd, news, sizeof news) > 0)
        continue;
    inotify_add_watch(watch->wake_fd, log_folder(), IN_CREATE | IN_DELETE | IN_MOVE);
    DIR *entries = opendir(log_folder());
    if (!entries && !watch->cannot_list)
        say("cannot read %s, so no pod is recorded yet: %s", log_folder(), strerror(errno));
    watch->cannot_list = !entries;
    if (!entries)
        return;
    vec_each (pod, &watch->pods)
        pod->is_listed = false;
    for (struct dirent *entry; (entry = readdir(entries));)
        take_folder(watch, entry->d_name);
    closedir(entries);
}

static void note_cgroup(void *context, const char *uid, uint64_t id)
{
    vec_each (pod, &((struct pod_watch *)context)->pods)
        if (same(pod->uid, uid))
            pod->cgroup = id;
}

/* One whose folder is gone is remembered while its cgroup lasts, in case the folder comes back. */
static void find_cgroups(struct pod_watch *watch)
{
    size_t kept = 0;
    vec_each (pod, &watch->pods)
        pod->cgroup = 0;
    if (watch->pods.count)
        cgroup_each_pod(note_cgroup, watch);
    vec_each (pod, &watch->pods)
        if (pod->is_listed || pod->child || pod->cgroup)
            watch->pods.items[kept++] = *pod;
    watch->pods.count = kept;
}

static pid_t recorder_of(const struct watched_pod *pod)
{
    struct card_list cards = {0};
    registry_find(NULL, &(struct target_choice){.pod = pod->uid}, &cards, &(struct error){0});
    const pid_t pid = cards.count ? cards.items->pid : 0;
    vec_free(&cards);
    return pid;
}

static void note_failure(struct watched_pod *pod, const char *what)
{
    const bool goes_on = ++pod->attempts < MOST_ATTEMPTS;
    say("the recorder of %s %s; %s", pod->title, what,
        goes_on ? "trying again" : "giving up, but `kubectl glim flight start` tries again");
    pod->retry_at = monotonic_now() + RETRY_PAUSE;
    pod->settled = goes_on ? 0 : pod->settled;
}

static void start(struct watched_pod *pod)
{
    struct error error;
    pod->settled = pod->cgroup;
    if (recorder_of(pod))
        return;
    const pid_t child = child_start((char *[]){"flight", "start", "--pod", pod->uid, NULL}, -1, &error);
    if (child < 0) {
        say_error(&error);
        return note_failure(pod, "did not start");
    }
    pod->child = child;
    pod->is_starting = true;
}

static int newest_first(const void *left, const void *right)
{
    return COMPARE(((const struct watched_pod *)right)->seen_at, ((const struct watched_pod *)left)->seen_at);
}

static void start_those_due(struct pod_watch *watch, uint64_t now)
{
    size_t recorded = 0, starting = 0;
    vec_each (pod, &watch->pods) {
        recorded += pod->child != 0;
        starting += pod->is_starting;
    }
    vec_sort(&watch->pods, newest_first); /* whose first container may be about to start */
    vec_each (pod, &watch->pods) {
        if (pod->child || !pod->cgroup || pod->cgroup == pod->settled || now < pod->retry_at)
            continue;
        if (recorded == MOST_RECORDED && !pod->was_refused)
            say("not recording %s: %d pods of this node are recorded already, which is the most", pod->title,
                MOST_RECORDED);
        pod->was_refused |= recorded == MOST_RECORDED;
        if (recorded == MOST_RECORDED || starting == MOST_STARTING)
            continue;
        start(pod);
        recorded += pod->is_starting;
        starting += pod->is_starting;
    }
}

static void tell_of_missing_cgroups(struct pod_watch *watch, uint64_t now)
{
    vec_each (pod, &watch->pods) {
        if (pod->cgroup || pod->settled || pod->attempts || pod->was_missed || now < pod->seen_at + YOUTH)
            continue;
        say("not recording %s: it has ended, or this node has no version 2 cgroup for it", pod->title);
        pod->was_missed = true;
    }
}

int pod_watch_update(struct pod_watch *watch)
{
    if (!watch->pattern_count)
        return INT_MAX;
    list_pods(watch);
    find_cgroups(watch);
    const uint64_t now = monotonic_now();
    start_those_due(watch, now);
    tell_of_missing_cgroups(watch, now);
    vec_each (pod, &watch->pods)
        if ((!pod->cgroup && !pod->settled && now < pod->seen_at + YOUTH) || now < pod->retry_at)
            return QUICK_POLL_MS;
    return SLOW_POLL_MS;
}

/* The server adopts orphans, so a recorder becomes its child when `flight start` ends. */
static void follow_start(struct watched_pod *pod, int status)
{
    const pid_t recorder = recorder_of(pod);
    siginfo_t unused;
    pod->is_starting = false;
    if (status && !recorder)
        return note_failure(pod, "did not start");
    if (recorder && waitid(P_PID, (id_t)recorder, &unused, WEXITED | WNOHANG | WNOWAIT) == 0)
        pod->child = recorder;
    say("recording pod %s", pod->title);
}

void pod_watch_reap(struct pod_watch *watch, pid_t pid, int status)
{
    vec_each (pod, &watch->pods) {
        if (pod->child != pid)
            continue;
        pod->child = 0;
        if (pod->is_starting)
            follow_start(pod, status);
        else if (status)
            note_failure(pod, "was killed");
        else
            say("no longer recording pod %s", pod->title);
    }
}

void pod_watch_close(struct pod_watch *watch)
{
    close_fd(&watch->wake_fd);
    vec_free(&watch->pods);
    watch->pattern_count = 0;
}
