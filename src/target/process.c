#include "target/process.h"

#include "base/file.h"
#include "base/memory.h"
#include "target/bare_call.h"
#include "target/procfs.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    PROC_PATH = 64,
    COULD_NOT_RUN = 127
};

static void reset(struct process *process, pid_t pid)
{
    *process = (struct process){.pid = pid, .pidfd = -1, .gate = -1};
    process->path = allocate_zeroed(PATH_MAX, 1);
}

static int open_pidfd(pid_t pid)
{
    return (int)syscall(SYS_pidfd_open, pid, 0);
}

static bool explain_no_pidfd(pid_t pid, int reason, struct error *error)
{
    char path[PROC_PATH];
    CLEANUP(text_free) struct text owner = {0};
    snprintf(path, sizeof path, "/proc/%d/status", pid);
    if (file_read_field(path, "Tgid", &owner) && strtol(text_string(&owner), NULL, 10) != pid)
        return fail(error, "%d is a thread, not a process; use -p %s", pid, text_string(&owner));
    if (reason == ESRCH || reason == ENOENT || reason == EINVAL)
        return fail(error, "no process has pid %d; it may have exited", pid);
    return fail_errno(error, reason, "cannot open process %d", pid);
}

bool process_open(struct process *process, pid_t pid, int *executable, struct error *error)
{
    reset(process, pid);
    process->pidfd = open_pidfd(pid);
    if (process->pidfd < 0)
        return explain_no_pidfd(pid, errno, error);
    /* This link leads to the file that is running, even if its name is gone or now names another. */
    char path[PROC_PATH];
    struct vitals vitals;
    snprintf(path, sizeof path, "/proc/%d/exe", procfs_vitals(pid, &vitals) ? vitals.thread : pid);
    *executable = open(path, O_RDONLY | O_CLOEXEC);
    if (*executable < 0 && (errno == EACCES || errno == EPERM))
        return fail(error, "no permission to inspect process %d; run glim as root, with sudo", pid);
    if (*executable < 0)
        return fail(error, "process %d runs no program: it has exited, or is a kernel thread", pid);
    if (readlink(path, process->path, PATH_MAX - 1) < 0)
        memcpy(process->path, path, sizeof path);
    return true;
}

static bool is_runnable(const char *path)
{
    struct stat status;
    return stat(path, &status) == 0 && S_ISREG(status.st_mode) && access(path, X_OK) == 0;
}

static bool search_path(const char *name, char *found)
{
    const char *directories = getenv("PATH");
    for (const char *at = directories ? directories : "/usr/local/bin:/usr/bin:/bin";; at++) {
        int length = (int)strcspn(at, ":");
        snprintf(found, PATH_MAX, "%.*s/%s", length ? length : 1, length ? at : ".", name);
        if (is_runnable(found))
            return true;
        at += length;
        if (!*at)
            return false;
    }
}

bool process_prepare(struct process *process, char *const *command, int *executable, struct error *error)
{
    reset(process, 0);
    process->command = command;
    if (strchr(command[0], '/'))
        snprintf(process->path, PATH_MAX, "%s", command[0]);
    else if (!search_path(command[0], process->path))
        return fail(error, "command not found: %s%s", command[0],
                    is_runnable(command[0]) ? "; put ./ before it" : "");
    *executable = open(process->path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    return *executable >= 0 || fail_errno(error, errno, "cannot open %s", process->path);
}

/* If glim dies first, the gate closes and the command never runs. The C library may be under probes by now,
 * so from the word that it is ready until the exec, the child stays out of it. */
static _Noreturn void run_when_released(const struct process *process, const sigset_t *mask, int gate)
{
    char go = 0;
    if (bare_call(SYS_write, gate, (long)&go, 1, 0) == 1 && bare_call(SYS_read, gate, (long)&go, 1, 0) == 1) {
        bare_call(SYS_rt_sigprocmask, SIG_SETMASK, (long)mask, 0, _NSIG / 8);
        int reason =
            (int)-bare_call(SYS_execve, (long)process->path, (long)process->command, (long)environ, 0);
        send(gate, &reason, sizeof reason, MSG_NOSIGNAL);
    }
    _exit(COULD_NOT_RUN);
}

bool process_start(struct process *process, const sigset_t *mask, struct error *error)
{
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0)
        return fail_errno(error, errno, "cannot start %s", process->path);
    pid_t pid = fork();
    int reason = errno;
    if (pid == 0) {
        close(ends[0]);
        run_when_released(process, mask, ends[1]);
    }
    close(ends[1]);
    process->gate = ends[0];
    if (pid < 0)
        return fail_errno(error, reason, "cannot start %s", process->path);
    process->pid = pid;
    process->pidfd = open_pidfd(pid);
    char ready;
    return (process->pidfd >= 0 && read(process->gate, &ready, 1) == 1) ||
           fail_errno(error, errno, "cannot watch the new process");
}

bool process_release(struct process *process, struct error *error)
{
    int reason = 0;
    process->released = true;
    if (send(process->gate, "", 1, MSG_NOSIGNAL) != 1 || read(process->gate, &reason, sizeof reason) < 0)
        reason = errno;
    close_fd(&process->gate);
    return !reason || fail_errno(error, reason, "cannot run %s", process->path);
}

bool process_wait(struct process *process, int milliseconds)
{
    if (poll(&(struct pollfd){.fd = process->pidfd, .events = POLLIN}, 1, milliseconds) <= 0)
        return false;
    int status;
    if (process->command && !process->reaped && waitpid(process->pid, &status, 0) == process->pid) {
        process->reaped = true;
        process->status = WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status);
    }
    return true;
}

void process_close(struct process *process)
{
    close_fd(&process->gate);
    if (process->command && process->pid && !process->released)
        waitpid(process->pid, NULL, 0);
    close_fd(&process->pidfd);
    free(process->path);
    process->path = NULL;
}
