#include "run/flight/dump.h"

#include "base/clock.h"
#include "base/match.h"
#include "event/syscalls.h"
#include "syscall/describe.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

struct replay {
    struct view *view;
    uint64_t cutoff, calls, lost;
};

static void show(void *context, const struct event *event)
{
    struct replay *replay = context;
    if (event->time + event->duration < replay->cutoff)
        return;
    replay->calls += event->kind == EVENT_SYSCALL;
    replay->lost += event->lost;
    replay->view->operations->event(replay->view, event);
    if (output_is_full(replay->view->output))
        output_drain(replay->view->output, -1, -1);
}

static void start_view(const struct dump *dump, struct view *view, uint64_t time)
{
    const struct recorder_card *card = dump->card;
    const struct portrait *portrait = &card->portrait;
    struct run_target targets[PORTRAIT_TARGETS];
    struct run_start start = {time,
                              (dump->epoch ? dump->epoch : wall_now() - monotonic_now()) + time,
                              dump->argv,
                              targets,
                              MIN(portrait->count, PORTRAIT_TARGETS),
                              .host = {.recorded = &portrait->limits},
                              .style = {CLOCK_IN_MICROSECONDS, true},
                              .dump =
                                  &(struct run_dump){dump->reason, card->given, dump->snapshot.is_partial}};
    for (size_t i = 0; i < start.target_count; i++)
        targets[i] = (struct run_target){portrait->targets[i].pid, portrait->targets[i].path,
                                         .recorded = &portrait->targets[i].notes};
    view->operations->start(view, &start);
}

/* Once its last process has died, a target's time stands still. */
static uint64_t end_of(const struct dump *dump)
{
    const struct syscall_record *latest =
        dump->snapshot.records.count ? *vec_last(&dump->snapshot.records) : NULL;
    return dump->end ? dump->end : latest && latest->kind == RECORD_DEATH ? latest->time : monotonic_now();
}

static void replay_into(struct dump *dump, struct view *view)
{
    struct syscall_request *request = allocate_zeroed(1, sizeof *request);
    snapshot_sort(&dump->snapshot);
    const uint64_t end = end_of(dump);
    struct replay replay = {view, .cutoff = dump->last ? end - MIN(end, dump->last) : 0};
    struct syscalls syscalls = {request, .sink = {show, &replay}};
    request->options.string = dump->card->string_limit;
    request->shows_signals = request->wants_json = true;
    start_view(dump, view, dump->snapshot.records.count ? dump->snapshot.records.items[0]->time : end);
    vec_each (record, &dump->snapshot.records) {
        if ((*record)->time > end)
            break;
        if ((*record)->time >= replay.cutoff)
            syscalls_advance(&syscalls, (*record)->time);
        syscalls_consume(&syscalls, *record);
    }
    if (!dump->end)
        syscalls_finish(&syscalls, monotonic_now());
    view->operations->finish(
        view,
        &(struct run_summary){replay.lost, .probes = &(struct probe_summary){"syscalls", replay.calls, 1},
                              .probe_count = 1});
    dump->events = view->events;
    view->operations->close(view);
    syscalls_free(&syscalls);
    free(request);
}

static bool write_directly(struct dump *dump, const char *path, bool json, struct error *error)
{
    struct output output;
    if (!output_open(&output, path, error))
        return false;
    replay_into(dump, (output.is_terminal && !json ? strace_view_new : json_view_new)(&output));
    return output_close(&output, error);
}

bool dump_write(struct dump *dump, const char *path, bool json, struct error *error)
{
    struct stat status;
    CLEANUP(text_free) struct text draft = {0};
    if (!path || (lstat(path, &status) == 0 && !S_ISREG(status.st_mode)))
        return write_directly(dump, path, json, error);
    const char *slash = strrchr(path, '/'), *name = slash ? slash + 1 : path;
    text_format(&draft, "%.*s." DUMP_PREFIX "XXXXXX", (int)(name - path), path);
    text_string(&draft);
    struct output output = {.name = path, .fd = mkostemp(draft.bytes, O_CLOEXEC), .owns_fd = true};
    if (output.fd < 0)
        return fail_errno(error, errno, "cannot write to %s", path);
    replay_into(dump, json_view_new(&output));
    output_drain(&output, -1, -1);
    if (!output.failure && fsync(output.fd) != 0)
        output.failure = errno;
    if (output_close(&output, &(struct error){0}) && rename(draft.bytes, path) == 0)
        return true;
    const int reason = output.failure ? output.failure : errno;
    unlink(draft.bytes);
    return fail(error, "cannot write to %s: %s%s", path, strerror(reason),
                reason == ENOSPC || reason == EDQUOT ? "; free some space, or write elsewhere" : "");
}

struct old_dump {
    const char *name;
    struct stat status;
};

static int newest_first(const void *left, const void *right)
{
    const struct old_dump *a = left, *b = right;
    const struct timespec first = a->status.st_mtim, second = b->status.st_mtim;
    return first.tv_sec != second.tv_sec     ? COMPARE(second.tv_sec, first.tv_sec)
           : first.tv_nsec != second.tv_nsec ? COMPARE(second.tv_nsec, first.tv_nsec)
                                             : strcmp(b->name, a->name);
}

void dumps_prune(const char *path, const char *prefix, const char *suffix, const char *kept, uint64_t most)
{
    CLEANUP(arena_free) struct arena arena = {0};
    VEC(struct old_dump) dumps = {0};
    DIR *folder = opendir(path);
    if (!folder)
        return;
    for (const struct dirent *entry; (entry = readdir(folder));) {
        struct old_dump found = {.name = entry->d_name};
        if (starts_with(found.name, prefix) && ends_with(found.name, suffix) &&
            fstatat(dirfd(folder), found.name, &found.status, AT_SYMLINK_NOFOLLOW) == 0 &&
            S_ISREG(found.status.st_mode))
            vec_push(&dumps, found)->name = arena_format(&arena, "%s", found.name);
    }
    vec_sort(&dumps, newest_first);
    uint64_t total = 0;
    size_t removed = 0;
    vec_each (old, &dumps)
        if ((total += (uint64_t)old->status.st_size) > most && !same(old->name, kept))
            removed += unlinkat(dirfd(folder), old->name, 0) == 0;
    if (removed)
        say("removed the oldest %zu of the dumps in %s, to keep to --dump-dir-size", removed, path);
    closedir(folder);
    vec_free(&dumps);
}

bool dump_into_folder(struct dump *dump, const char *folder, uint64_t most, pid_t pid, struct text *path,
                      struct error *error)
{
    const uint64_t now = wall_now();
    const time_t seconds = (time_t)(now / SECOND);
    struct tm parts;
    char date[32];
    strftime(date, sizeof date, "%Y%m%dT%H%M%S", gmtime_r(&seconds, &parts));
    path->length = 0;
    text_format(path, "%s/" DUMP_PREFIX "%s.%06luZ-%d.jsonl", folder, date, now % SECOND / MICROSECOND, pid);
    if (!dump_write(dump, text_string(path), true, error))
        return false;
    dumps_prune(folder, DUMP_PREFIX, ".jsonl", path->bytes + strlen(folder) + 1, most);
    return true;
}

bool dump_folder_prepare(const char *folder, char *out, size_t size, struct error *error)
{
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/", folder);
    for (char *slash = path; (slash = strchr(slash + 1, '/')); *slash = '/') {
        *slash = '\0';
        mkdir(path, 0700);
    }
    struct stat status;
    if (!realpath(folder, path) || stat(path, &status) != 0 || access(path, W_OK) != 0)
        return fail_errno(error, errno, "cannot keep dumps in %s", folder);
    if (!S_ISDIR(status.st_mode))
        return fail(error, "cannot keep dumps in %s: it is not a folder", folder);
    return (size_t)snprintf(out, size, "%s", path) < size ||
           fail(error, "the path of %s is too long", folder);
}

void death_describe(struct text *out, const struct syscall_record *death)
{
    const int status = (int)death->value;
    text_format(out, "process %u ", death->pid);
    if (!WIFSIGNALED(status))
        return text_format(out, "exited with %d", WEXITSTATUS(status));
    text_add(out, "was killed by ");
    if (death->number & DEATH_BY_OOM)
        text_add(out, "the OOM killer");
    else
        signal_name_write(out, WTERMSIG(status));
}
