#include "cluster/agent/child.h"

#include "base/vec.h"
#include "view/output.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/prctl.h>
#include <unistd.h>

static void become(char *const *argv, int folder, pid_t parent)
{
    sigset_t none;
    sigemptyset(&none);
    /* A fork does not inherit this, so a recorder that goes into the background lives on. */
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    const int nothing = open("/dev/null", O_RDONLY | O_CLOEXEC),
              self = open("/proc/self/exe", O_PATH | O_CLOEXEC);
    signal(SIGTERM, SIG_DFL);
    sigprocmask(SIG_SETMASK, &none, NULL);
    /* By descriptor, so that ps shows it under the binary's name. */
    if (getppid() == parent && nothing >= 0 && self >= 0 && dup2(nothing, STDIN_FILENO) >= 0 &&
        (folder < 0 || fchdir(folder) == 0))
        fexecve(self, argv, environ);
    say("the agent cannot run glim: %s", strerror(errno));
}

pid_t child_start(char *const *words, int folder, struct error *error)
{
    VEC(char *) argv = {0};
    vec_push(&argv, "glim");
    while (*vec_push(&argv, *words))
        words++;
    const pid_t parent = getpid(), child = fork();
    if (!child) {
        become(argv.items, folder, parent);
        _exit(EXIT_FAILURE);
    }
    if (child < 0)
        error_set_errno(error, errno, "the agent cannot start a process");
    vec_free(&argv);
    return child;
}
