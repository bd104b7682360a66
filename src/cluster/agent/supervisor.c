#include "cluster/agent/supervisor.h"

#include "base/file.h"
#include "cluster/agent/child.h"
#include "cluster/agent/terms.h"
#include "cluster/agent/workplace.h"
#include "run/signals.h"
#include "syscall/describe.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    LOOK_PERIOD_MS = 200,
    KILLED_STATUS = 128,
};

/* After SIGTERM: for a command whose output nobody takes, and for any. */
#define STALL_PATIENCE (4 * SECOND)
#define STOP_PATIENCE (60 * SECOND)

enum ending {
    BY_ITSELF,
    ON_REQUEST,
    BY_SIGNAL,
    BY_SILENCE,
    BY_EXPIRY,
};

struct supervisor {
    pid_t pid;
    int process, signals, timer;
};

static bool is_ready(int fd, short events, int patience_ms)
{
    return poll(&(struct pollfd){fd, events, 0}, 1, patience_ms) > 0;
}

/* A sign of life is answered with an empty message, by which the plugin tells a quiet node from a lost one.
 */
static bool input_asks_stop(void)
{
    char bytes[4096];
    const ssize_t count = read(STDIN_FILENO, bytes, sizeof bytes);
    if (count > 0 && *bytes == '\n' && is_ready(STDERR_FILENO, POLLOUT, 0))
        (void)!write(STDERR_FILENO, "\n", 1);
    return count > 0 ? memchr(bytes, 'q', (size_t)count) != NULL : !count || errno != EAGAIN;
}

static enum ending watch(const struct supervisor *self)
{
    for (;;) {
        struct pollfd waits[] = {{self->process, POLLIN, 0},
                                 {self->timer, POLLIN, 0},
                                 {STDIN_FILENO, POLLIN, 0},
                                 {STDOUT_FILENO, 0, 0},
                                 {self->signals, POLLIN, 0}};
        if (!poll(waits, COUNT_OF(waits), PLUGIN_PATIENCE / MILLISECOND))
            return BY_SILENCE;
        if (waits[0].revents)
            return BY_ITSELF;
        if (waits[1].revents)
            return BY_EXPIRY;
        if ((waits[2].revents && input_asks_stop()) || waits[3].revents)
            return ON_REQUEST;
        if (waits[4].revents)
            return BY_SIGNAL;
    }
}

/* A slow reader keeps a pipe as full as a stalled one does, but the command's writes go on. */
static uint64_t bytes_written(pid_t pid)
{
    CLEANUP(text_free) struct text count = {0};
    char path[32];
    snprintf(path, sizeof path, "/proc/%d/io", pid);
    return file_read_field(path, "wchar", &count) ? strtoull(text_string(&count), NULL, 10) : 0;
}

/* False if it had to be killed. */
static bool stop(const struct supervisor *self)
{
    const uint64_t asked_at = monotonic_now();
    uint64_t moved_at = asked_at, written = 0;
    kill(self->pid, SIGTERM);
    while (!is_ready(self->process, POLLIN, LOOK_PERIOD_MS)) {
        const uint64_t now = monotonic_now(), before = written;
        written = bytes_written(self->pid);
        if (written != before || (is_ready(STDOUT_FILENO, POLLOUT, 0) && is_ready(STDERR_FILENO, POLLOUT, 0)))
            moved_at = now;
        if (now > moved_at + STALL_PATIENCE || now > asked_at + STOP_PATIENCE) {
            kill(self->pid, SIGKILL);
            return false;
        }
    }
    return true;
}

static void explain_signal(int number, bool was_asked, struct error *error)
{
    CLEANUP(text_free) struct text name = {0};
    signal_name_write(&name, number);
    if (number == SIGTERM && was_asked)
        error_set(error, "glim was stopped before it had begun");
    else
        error_set(error, "glim was killed on the node by %s%s", text_string(&name),
                  number == SIGKILL
                      ? ", most likely the OOM killer's; ask about fewer pods at once, or raise "
                        "the memory limit of the agents"
                      : "");
}

static int supervise(const struct supervisor *self, uint64_t expiry, struct error *error)
{
    const enum ending ending = watch(self);
    const bool was_orderly = ending == BY_ITSELF || stop(self);
    int status = 0;
    waitpid(self->pid, &status, 0);
    if (ending == BY_EXPIRY && !terms_hold(expiry, error))
        return EXIT_FAILURE;
    if (!was_orderly)
        error_set(error, "glim did not finish when it was asked to, and was killed; its output is cut short");
    else if (WIFSIGNALED(status))
        explain_signal(WTERMSIG(status), ending != BY_ITSELF, error);
    else if (ending == BY_SILENCE)
        error_set(error, "the agent heard nothing from the plugin for %lus, and stopped",
                  PLUGIN_PATIENCE / SECOND);
    else if (ending == BY_SIGNAL)
        error_set(error, "the agent was stopped; see `kubectl glim status`");
    if (WIFSIGNALED(status))
        return KILLED_STATUS + WTERMSIG(status);
    /* However orderly its end, a run that the plugin did not end covers less than was asked for. */
    return !status && (ending == BY_SILENCE || ending == BY_SIGNAL) ? EXIT_FAILURE : WEXITSTATUS(status);
}

static bool start(struct supervisor *self, char *const *words, int folder, struct error *error)
{
    if ((self->pid = child_start(words, folder, error)) < 0)
        return false;
    self->process = (int)syscall(SYS_pidfd_open, self->pid, 0);
    return self->process >= 0 || fail_errno(error, errno, "the agent cannot watch process %d", self->pid);
}

int supervisor_run(char *const *words, const struct sent_files *files, uint64_t expiry, struct error *error)
{
    struct supervisor self = {
        .process = -1, .signals = signals_catch(error), .timer = terms_timer(expiry, error)};
    struct workplace workplace = {.fd = -1};
    workplaces_sweep(NULL);
    const bool has_begun = self.signals >= 0 && self.timer >= 0 && workplace_make(&workplace, error) &&
                           sent_files_receive(files, workplace.fd, self.signals, error) &&
                           terms_hold(expiry, error) && start(&self, words, workplace.fd, error);
    const int status = has_begun ? supervise(&self, expiry, error) : EXIT_FAILURE;
    workplace_remove(&workplace);
    close_fd(&self.process);
    close_fd(&self.signals);
    close_fd(&self.timer);
    /* Telling a reader that has stalled would keep this process for good. */
    if (*error->text && !is_ready(STDERR_FILENO, POLLOUT, STALL_PATIENCE / MILLISECOND))
        *error->text = '\0';
    return status;
}
