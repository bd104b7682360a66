#include "run/flight/recorder.h"

#include "base/clock.h"
#include "engine/bpf/ring.h"
#include "run/flight/dump.h"
#include "run/flight/kept.h"
#include "run/flight/tenants.h"
#include "run/signals.h"
#include "syscall/under_way.h"
#include "target/cgroup.h"

#include <errno.h>
#include <fcntl.h>
#include <malloc.h>
#include <poll.h>
#include <stdio.h>
#include <sys/inotify.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    NOTICE_BYTES = 256 * 1024,
    SPARE_RINGS = 8,
    POD_RINGS = 8,
    SPARE_POD_RINGS = 3,
    MOST_RINGS_UNASKED = 32,
    FIXED_WAITS = 3,
    LOOK_PERIOD_MS = 500,
    DUMPS_AT_ONCE = 8,
};

/* Failures that come faster than this, after the first few, get no dump. */
#define DUMP_PERIOD (2 * SECOND)
#define MOST_MEMORY (UINT64_C(2) << 30)
#define REGISTRY_FOLDER_SIZE (UINT64_C(64) << 20)

struct recorder {
    const struct recorder_setup *setup;
    struct targets targets;
    struct tap tap;
    struct rings rings;
    struct tenants tenants;
    struct ring notices; /* of deaths, and of news in the rings */
    struct registration registration;
    struct recorder_card card;
    int signals, cgroup_watch;
    uint64_t owed[2]; /* when the dumps so far will be paid for: of exits, and of signals */
    bool outlives_target, has_news;
};

static uint32_t rings_needed(const struct recorder *self)
{
    const struct roster *roster = &self->targets.roster;
    struct stat status;
    if (roster->kind == ROSTER_PIDS)
        return self->targets.all.count > 1 ? (uint32_t)self->targets.all.count + 1 : 1;
    if (roster->kind == ROSTER_EVERYTHING)
        return MOST_RINGS_UNASKED;
    if (roster->kind != ROSTER_CGROUP || !roster->cgroup || stat(roster->path, &status) != 0)
        return 1;
    const uint32_t below = (uint32_t)MIN(status.st_nlink - MIN(status.st_nlink, 2), MOST_RINGS_UNASKED);
    if (self->card.has_containers)
        return MIN(MAX(below + SPARE_POD_RINGS, POD_RINGS), MOST_RINGS_UNASKED);
    return below || !roster->members.count ? MIN(2 * below + SPARE_RINGS, MOST_RINGS_UNASKED) : 1;
}

static void admit_members(struct recorder *self)
{
    vec_each (member, &self->targets.roster.members)
        if (!(*member)->is_gone)
            tap_admit(&self->tap, (*member)->pid, (*member)->is_held);
}

static bool open_rings(struct recorder *self, struct switchboard_ids switchboard, struct error *error)
{
    const struct recorder_setup *setup = self->setup;
    const struct tap_order order = {setup->request,
                                    targets_scope(&self->targets),
                                    -1,
                                    NOTICE_BYTES,
                                    setup->rings ? setup->rings : rings_needed(self),
                                    setup->ring_size,
                                    self->card.has_containers                    ? RINGS_BY_CONTAINER
                                    : self->targets.roster.kind <= ROSTER_FAMILY ? RINGS_BY_PID
                                                                                 : RINGS_BY_CGROUP,
                                    switchboard};
    if ((uint64_t)order.rings * order.ring_size > MOST_MEMORY)
        return fail(
            error,
            "%u rings of that size would take over 2 GB of the kernel's memory; lower --size or --rings",
            order.rings);
    if (!tap_open(&self->tap, &order, error))
        return false;
    const int map = tap_map(&self->tap, "rings");
    self->card.switchboard = self->tap.switchboard.ids;
    self->card.rings =
        (struct ring_layout){rings_map_id(map), order.rings, order.ring_size, self->tap.secret};
    return rings_open(&self->rings, self->card.rings, map, error) &&
           ring_open(&self->notices, tap_map(&self->tap, "stream"), NOTICE_BYTES,
                     sizeof(struct syscall_record), error);
}

static void fill_card(struct recorder *self)
{
    struct recorder_card *card = &self->card;
    const struct run_start start = targets_describe(&self->targets, self->setup->argv);
    card_name_target(card, self->setup->target, &self->targets);
    snprintf(card->name, sizeof card->name, "%s", self->setup->name ? self->setup->name : "");
    card->string_limit = self->setup->request->options.string;
    card->has_containers = self->setup->target->pod && self->targets.roster.cgroup;
    portrait_of_start(&card->portrait, &start);
}

static void open_tenants(struct recorder *self)
{
    self->tenants = (struct tenants){&self->tap,
                                     &self->rings,
                                     &self->card,
                                     &self->registration,
                                     self->card.has_containers ? &self->targets.roster : NULL,
                                     .kept_size = MIN(self->setup->folder_size, REGISTRY_FOLDER_SIZE)};
    tenants_open(&self->tenants);
}

/* A unit's cgroup is made anew when it restarts, and a container's is removed when it stops. The BPF programs
 * tell of a pod's, since a node has few inotify instances to give. */
static void watch_cgroup(struct recorder *self)
{
    const struct roster *roster = &self->targets.roster;
    const char *slash = roster->kind == ROSTER_CGROUP ? strrchr(roster->path, '/') : NULL;
    if (!slash || self->card.has_containers)
        return;
    self->cgroup_watch = inotify_init1(IN_NONBLOCK | IN_CLOEXEC);
    inotify_add_watch(self->cgroup_watch,
                      arena_string(&self->targets.arena, roster->path, (size_t)(slash - roster->path)),
                      IN_CREATE | IN_DELETE);
}

static void take_seed(void *context, const struct syscall_record *seed)
{
    struct recorder *self = context;
    rings_append(&self->rings, tenants_ring_of(&self->tenants, (pid_t)seed->pid), seed);
}

/* A process that hangs makes no more calls, so the one that it is in goes into the recording. */
static void record_calls_under_way(struct recorder *self)
{
    const struct roster *roster = &self->targets.roster;
    struct native_capturer *capturer = native_capturer_new(self->setup->request);
    for (size_t i = 0; i < MIN(roster->members.count, MOST_SEEDED); i++)
        if (!roster->members.items[i]->is_held)
            syscalls_under_way(capturer, roster->members.items[i]->pid, take_seed, self);
    native_capturer_free(capturer);
}

static bool begin(struct recorder *self, struct error *error)
{
    const struct recorder_setup *setup = self->setup;
    struct targets *targets = &self->targets;
    if (!targets_open(targets, setup->target, error) || (self->signals = signals_catch(error)) < 0 ||
        (setup->dump_folder &&
         !dump_folder_prepare(setup->dump_folder, self->card.dump_folder, CARD_TEXT, error)) ||
        !targets_start(targets, error))
        return false;
    fill_card(self);
    if (!registry_make(error))
        return false;
    CLEANUP(close_fd) int turn = self->card.has_containers ? registry_take_turn(error) : -1;
    if (self->card.has_containers && turn < 0)
        return false;
    /* A look at the cards would cost it the lock on its own, so that comes first. */
    const struct switchboard_ids switchboard = registry_switchboard();
    if (!registry_enter(&self->registration, &self->card, error) || !open_rings(self, switchboard, error))
        return false;
    watch_cgroup(self);
    open_tenants(self);
    /* The kernel follows the forks of those that it knows; the second look finds those made meanwhile. */
    for (int look = 0; look < 2; look++) {
        admit_members(self);
        if (targets->roster.kind != ROSTER_EVERYTHING)
            roster_poll(&targets->roster);
    }
    admit_members(self);
    tap_switch(&self->tap, true);
    record_calls_under_way(self);
    self->card.started = monotonic_now();
    registry_publish(&self->registration, &self->card);
    const uint32_t count = self->card.rings.count;
    say("recording %s in %u ring%s of %u KB%s%s",
        targets->title            ? targets->title
        : targets->all.count == 1 ? targets->all.items->process.path
                                  : self->card.given,
        count, count == 1 ? "" : "s", setup->ring_size / 1024,
        *self->card.dump_folder ? "; a process that fails is dumped in " : "", self->card.dump_folder);
    return !targets_command(targets) ||
           (signals_allow_launch(self->signals, error) && process_release(targets_command(targets), error));
}

/* Exits and signals are paid for apart, so that a script's failing commands cannot crowd out a crash. */
static bool can_afford_dump(struct recorder *self, const struct syscall_record *death)
{
    uint64_t *owed = &self->owed[WIFSIGNALED((int)death->value)];
    if (*owed > death->time + (DUMPS_AT_ONCE - 1) * DUMP_PERIOD)
        return false;
    *owed = MAX(*owed, death->time) + DUMP_PERIOD;
    return true;
}

/* The recording would be overwritten while someone made room, so a dump that fails goes to the registry's
 * folder. */
static void dump_death(struct recorder *self, const struct syscall_record *death)
{
    struct recorder_card *card = &self->card;
    CLEANUP(text_free) struct text reason = {0}, path = {0};
    struct error error;
    death_describe(&reason, death);
    struct dump dump = {card, .argv = self->setup->argv, .reason = text_string(&reason), .end = death->time};
    snapshot_add(&dump.snapshot, &self->rings, rings_find(&self->rings, death->arguments[0]));
    bool ok = dump_into_folder(&dump, card->dump_folder, self->setup->folder_size, (pid_t)death->pid, &path,
                               &error);
    if (!ok) {
        say_error(&error);
        snprintf(card->trouble, sizeof card->trouble, "%s", error.text);
        ok = dump_into_folder(&dump, registry_folder(), REGISTRY_FOLDER_SIZE, (pid_t)death->pid, &path,
                              &error);
    }
    say("%s: %s%s", dump.reason, ok ? "dumped to " : "", ok ? text_string(&path) : error.text);
    card->dumps += ok;
    snapshot_free(&dump.snapshot);
    malloc_trim(0);
}

static bool take_notice(void *context, const uint8_t *bytes, size_t size)
{
    struct recorder *self = context;
    const struct syscall_record *death = (const struct syscall_record *)bytes;
    self->has_news = true;
    if (size < sizeof *death || !*self->card.dump_folder)
        return true;
    if (can_afford_dump(self, death))
        dump_death(self, death);
    else if (!self->card.dumps_skipped++)
        say("processes fail too often to dump each; `glim flight status` counts those that are skipped");
    registry_publish(&self->registration, &self->card);
    return true;
}

/* False if the cgroup is gone. */
static bool follow_cgroup(struct recorder *self)
{
    struct roster *roster = &self->targets.roster;
    char news[4096];
    while (read(self->cgroup_watch, news, sizeof news) > 0)
        continue;
    const uint64_t id = cgroup_id(roster->path);
    if (id && roster->cgroup)
        tap_set_scope(&self->tap, (struct scope_rule){.cgroup = id});
    return access(roster->path, F_OK) == 0;
}

static bool has_live_member(const struct recorder *self)
{
    const uint64_t *members = self->tap.status->members;
    for (pid_t word = 0; word < MOST_PIDS / 64; word++)
        for (uint64_t bits = members[word]; bits; bits &= bits - 1)
            if (procfs_vitals(word * 64 + __builtin_ctzl(bits), &(struct vitals){0}))
                return true;
    return false;
}

/* The milliseconds until the recorder must wake by itself: -1 for never, and 0 if its time is up. */
static int patience(const struct recorder *self, bool must_look)
{
    const uint64_t duration = self->setup->duration, age = monotonic_now() - self->card.started;
    if (!duration)
        return must_look ? LOOK_PERIOD_MS : -1;
    return age >= duration ? 0 : (int)MIN((duration - age) / MILLISECOND + 1, LOOK_PERIOD_MS);
}

/* A ring is offered again only after the notices of its deaths. A notice may be of news that came after the
 * update, so then another round follows at once. */
static void take_news(struct recorder *self)
{
    self->has_news = false;
    tenants_update(&self->tenants);
    ring_read(&self->notices, (struct record_reader){take_notice, self});
    tenants_release(&self->tenants);
}

static bool pod_is_gone(const struct recorder *self)
{
    const struct roster *roster = &self->targets.roster;
    return self->card.has_containers && cgroup_id(roster->path) != roster->cgroup;
}

/* A pod never comes back, and its containers' recordings have been kept. So even a recorder in the background
 * ends with it. */
static void keep_watch(struct recorder *self)
{
    struct targets *targets = &self->targets;
    const size_t count = FIXED_WAITS + targets->all.count;
    const bool waits_for_orphans = targets->roster.kind == ROSTER_FAMILY;
    struct pollfd *waits = allocate_zeroed(count, sizeof *waits);
    const int fixed[FIXED_WAITS] = {self->signals, self->notices.wake_fd, self->cgroup_watch};
    for (size_t i = 0; i < count; i++)
        waits[i] = (struct pollfd){
            i < FIXED_WAITS ? fixed[i] : targets->all.items[i - FIXED_WAITS].process.pidfd, POLLIN, 0};
    bool has_lost_pod = false;
    self->has_news = true;
    for (size_t left = targets->all.count, is_over = false; !is_over;) {
        poll(waits, count,
             self->has_news ? 0 : patience(self, waits_for_orphans && !left && !self->outlives_target));
        for (size_t i = FIXED_WAITS; i < count; i++) {
            if (waits[i].revents && process_wait(&targets->all.items[i - FIXED_WAITS].process, 0)) {
                waits[i].fd = -1;
                left--;
            }
        }
        const bool is_gone = (waits[2].revents && !follow_cgroup(self) && targets->mortal) ||
                             (targets->all.count && !left && !(waits_for_orphans && has_live_member(self)));
        has_lost_pod = pod_is_gone(self);
        is_over = has_lost_pod || signals_take(self->signals) || !patience(self, false) ||
                  (is_gone && !self->outlives_target);
        take_news(self);
    }
    if (self->card.has_containers && !has_lost_pod)
        kept_drop_pod(targets->roster.cgroup);
    free(waits);
}

static void finish(struct recorder *self)
{
    const uint64_t skipped = self->card.dumps_skipped + tap_lost(&self->tap);
    if (skipped)
        say("%lu failure%s got no dump", skipped, skipped == 1 ? "" : "s");
    tenants_close(&self->tenants);
    ring_close(&self->notices);
    rings_close(&self->rings);
    tap_close(&self->tap);
    registry_leave(&self->registration);
    targets_close(&self->targets);
    close_fd(&self->signals);
    close_fd(&self->cgroup_watch);
}

static struct recorder *recorder_new(const struct recorder_setup *setup)
{
    struct recorder *self = allocate_zeroed(1, sizeof *self);
    self->setup = setup;
    self->signals = self->cgroup_watch = self->notices.wake_fd = self->registration.fd = -1;
    return self;
}

bool recorder_run(const struct recorder_setup *setup, int *status, struct error *error)
{
    struct recorder *self = recorder_new(setup);
    const bool ok = begin(self, error);
    if (ok)
        keep_watch(self);
    const struct process *command = targets_command(&self->targets);
    *status = command && command->reaped ? command->status : EXIT_SUCCESS;
    finish(self);
    free(self);
    return ok;
}

/* It must keep no terminal, pipe or folder of its caller's in use. */
static void go_into_background(void)
{
    CLEANUP(close_fd) int nothing = open("/dev/null", O_RDWR | O_CLOEXEC);
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
        dup2(nothing, fd);
    if (*registry_folder() == '/')
        (void)!chdir("/");
}

static void serve_in_background(const struct recorder_setup *setup, int report)
{
    struct recorder *self = recorder_new(setup);
    struct error error = {0};
    for (int fd = STDERR_FILENO + 1; fd < report; fd++)
        close(fd);
    closefrom(report + 1);
    setsid();
    self->outlives_target = true;
    const bool ok = begin(self, &error);
    if (ok)
        go_into_background();
    (void)!write(report, error.text, ok ? 1 : strlen(error.text) + 1);
    close(report);
    if (ok)
        keep_watch(self);
    finish(self);
    free(self);
}

bool recorder_start(const struct recorder_setup *setup, struct error *error)
{
    int ends[2];
    const pid_t child = pipe2(ends, O_CLOEXEC) == 0 ? fork() : -1;
    if (child < 0)
        return fail_errno(error, errno, "cannot start the recorder");
    close(ends[child != 0]);
    if (!child) {
        serve_in_background(setup, ends[1]);
        return true;
    }
    const ssize_t count = read(ends[0], error->text, sizeof error->text - 1);
    close(ends[0]);
    if (count == 1)
        return true;
    waitpid(child, NULL, 0);
    return count > 0 ? false : fail(error, "the recorder ended while it was starting");
}
