#include "cluster/kubectl.h"

#include "base/clock.h"
#include "base/match.h"
#include "view/output.h"

#include <ctype.h>
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    LONGEST_OUTPUT = 512 * 1024 * 1024,
    LOOK_PERIOD_MS = 5,
};

/* After this, its messages are shown as they come: they may be those of a login that waits for the user. */
#define SILENT_WAIT (3 * SECOND)

void arguments_add(struct arguments *arguments, const char *const *words)
{
    for (; *words; words++)
        vec_push(arguments, *words);
}

static struct arguments command_line(const struct kubectl *kubectl, const char *const *words)
{
    struct arguments line = {0};
    vec_push(&line, "kubectl");
    vec_each (flag, &kubectl->flags)
        vec_push(&line, *flag);
    arguments_add(&line, words);
    vec_push(&line, NULL);
    return line;
}

static bool refuse_launch(int reason, struct error *error)
{
    return reason == ENOENT
               ? fail(error,
                      "kubectl is not on the PATH; install it, since glim reaches the cluster through it")
               : fail_errno(error, reason, "cannot run kubectl");
}

pid_t kubectl_start(const struct kubectl *kubectl, const char *const *words, const int streams[3],
                    bool in_background, struct error *error)
{
    struct arguments line = command_line(kubectl, words);
    posix_spawn_file_actions_t actions;
    posix_spawnattr_t attributes;
    sigset_t none;
    pid_t pid;
    sigemptyset(&none);
    posix_spawn_file_actions_init(&actions);
    posix_spawnattr_init(&attributes);
    for (int fd = 0; fd < 3; fd++)
        if (streams[fd] >= 0)
            posix_spawn_file_actions_adddup2(&actions, streams[fd], fd);
    posix_spawnattr_setsigmask(&attributes, &none);
    posix_spawnattr_setflags(&attributes,
                             POSIX_SPAWN_SETSIGMASK | (in_background ? POSIX_SPAWN_SETPGROUP : 0));
    const int failure =
        posix_spawnp(&pid, "kubectl", &actions, &attributes, (char *const *)line.items, environ);
    posix_spawnattr_destroy(&attributes);
    posix_spawn_file_actions_destroy(&actions);
    vec_free(&line);
    return !failure || refuse_launch(failure, error) ? pid : -1;
}

bool kubectl_become(const struct kubectl *kubectl, const char *const *words, struct error *error)
{
    struct arguments line = command_line(kubectl, words);
    execvp("kubectl", (char *const *)line.items);
    const int failure = errno;
    vec_free(&line);
    return refuse_launch(failure, error);
}

/* Its log lines begin as in "E0102 15:04:05". */
static bool is_noise(const char *line)
{
    return !*line || (isupper((uint8_t)*line) && strspn(line + 1, "0123456789") == 4) ||
           starts_with(line, "command terminated with") || starts_with(line, "Warning: ");
}

const char *kubectl_complaint(struct arena *arena, const char *messages)
{
    const char *found = "";
    for (char *rest = arena_string(arena, messages, strlen(messages)), *line; (line = strsep(&rest, "\r\n"));)
        found = is_noise(line) ? found : line;
    const char *colon = strstr(found, ": ");
    return colon && (starts_with(found, "error: ") || starts_with(found, "Error from server"))
               ? colon + strlen(": ")
               : found;
}

static int new_file(const char *contents)
{
    int fd = memfd_create("kubectl", MFD_CLOEXEC);
    if (fd >= 0 && pwrite(fd, contents, strlen(contents), 0) != (ssize_t)strlen(contents))
        close_fd(&fd);
    return fd;
}

static char *read_from(int fd, struct arena *arena, size_t offset)
{
    struct stat status;
    const size_t size = fstat(fd, &status) == 0 ? MIN((size_t)status.st_size, LONGEST_OUTPUT) : 0;
    char *text = arena_allocate(arena, size - MIN(size, offset) + 1);
    (void)!pread(fd, text, size - MIN(size, offset), (off_t)offset);
    return text;
}

bool query_start(struct query *query, const struct kubectl *kubectl, const char *const *words,
                 const char *input, bool in_background, struct error *error)
{
    CLEANUP(close_fd) int given = input || in_background ? new_file(input ? input : "") : -1;
    *query = (struct query){-1, new_file(""), new_file(""), .status = -1};
    if (query->output < 0 || query->messages < 0 || (input && given < 0))
        error_set_errno(error, errno, "cannot run kubectl");
    else
        query->pid = kubectl_start(kubectl, words, (int[]){given, query->output, query->messages},
                                   in_background, error);
    if (query->pid > 0)
        return true;
    query_cancel(query);
    return false;
}

bool query_is_done(struct query *query)
{
    return query->status >= 0 || waitpid(query->pid, &query->status, WNOHANG) != 0;
}

void query_cancel(struct query *query)
{
    if (!query->pid)
        return;
    if (query->pid > 0 && !query_is_done(query)) {
        kill(query->pid, SIGKILL);
        waitpid(query->pid, NULL, 0);
    }
    close_fd(&query->output);
    close_fd(&query->messages);
    *query = (struct query){0};
}

static void wait_for(struct query *query)
{
    CLEANUP(arena_free) struct arena arena = {0};
    const uint64_t began = monotonic_now();
    for (size_t shown = 0; !query_is_done(query); poll(NULL, 0, LOOK_PERIOD_MS)) {
        if (monotonic_now() < began + SILENT_WAIT || !isatty(STDERR_FILENO))
            continue;
        arena_reset(&arena);
        const char *news = read_from(query->messages, &arena, shown);
        shown += strlen(news);
        (void)!write(STDERR_FILENO, news, strlen(news));
    }
}

char *query_finish(struct query *query, struct arena *arena, struct error *error)
{
    wait_for(query);
    char *output = query->status ? NULL : read_from(query->output, arena, 0);
    const char *complaint = kubectl_complaint(arena, read_from(query->messages, arena, 0));
    if (!output)
        error_set(error, "%s", *complaint ? complaint : "kubectl failed without a message");
    query_cancel(query);
    return output;
}

const struct value *query_finish_json(struct query *query, struct arena *arena, struct error *error)
{
    char *output = query_finish(query, arena, error);
    const struct value *value = output ? json_read(arena, output, strlen(output)) : NULL;
    if (output && !value)
        error_set(error,
                  "what kubectl printed is not JSON; check that the kubectl on the PATH is a real one");
    return value;
}

char *kubectl_run(const struct kubectl *kubectl, const char *const *words, const char *input,
                  struct arena *arena, struct error *error)
{
    struct query query;
    return query_start(&query, kubectl, words, input, false, error) ? query_finish(&query, arena, error)
                                                                    : NULL;
}

const struct value *kubectl_get(const struct kubectl *kubectl, const char *const *words, struct arena *arena,
                                struct error *error)
{
    struct query query;
    return query_start(&query, kubectl, words, NULL, false, error) ? query_finish_json(&query, arena, error)
                                                                   : NULL;
}
