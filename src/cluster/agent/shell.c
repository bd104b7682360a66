#include "cluster/agent/shell.h"

#include "target/cgroup.h"
#include "view/output.h"

#include <errno.h>
#include <stdio.h>
#include <unistd.h>

enum {
    EXIT_CANNOT_RUN = 126,
    EXIT_NOT_FOUND = 127,
};

static bool find_oldest_process(const char *container, struct resident *out, struct error *error)
{
    CLEANUP(text_free) struct text folder = {0};
    struct residents residents = {0};
    if (!cgroup_find(CGROUP_BY_CONTAINER, container, &folder, error))
        return false;
    cgroup_list_by_age(text_string(&folder), &residents);
    if (!residents.count)
        return fail(error, "container %s has no process; `kubectl describe pod` says why it stopped",
                    container);
    *out = residents.items[0];
    vec_free(&residents);
    return true;
}

static bool move_in(const char *container, struct error *error)
{
    struct resident oldest;
    char root[32], number[16];
    if (!find_oldest_process(container, &oldest, error))
        return false;
    snprintf(root, sizeof root, "/proc/%d/root", oldest.vitals.thread);
    snprintf(number, sizeof number, "%d", oldest.pid);
    if (chdir(root) != 0)
        return fail_errno(error, errno, "cannot enter %s", root);
    setenv("PWD", root, true); /* getcwd has no name for a folder of another mount namespace */
    setenv("PS1", "$PWD # ", false);
    setenv("GLIM_CONTAINER", container, true);
    setenv("GLIM_PID", number, true);
    return true;
}

int shell_enter(const char *container, char *const *command, struct error *error)
{
    char *const shell[] = {"/bin/sh", NULL};
    if (!move_in(container, error))
        return EXIT_FAILURE;
    if (!command && isatty(STDIN_FILENO))
        say("the container's files are in ., and the agent's in /; try `glim syscalls --container "
            "$GLIM_CONTAINER`, or -p $GLIM_PID");
    command = command ? command : shell;
    execvp(*command, command);
    const int reason = errno;
    error_set_errno(error, reason, "cannot run %s in the agent, which has only its own image's programs",
                    *command);
    return reason == ENOENT ? EXIT_NOT_FOUND : EXIT_CANNOT_RUN;
}
