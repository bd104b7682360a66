/* Starting a command so that nothing of glim is charged to it. */
#pragma once

#include <signal.h>
#include <stdint.h>
#include <sys/resource.h>
#include <time.h>

struct launch {
    const char *path;
    char *const *command; /* like the environment, it must be on the stack, where the kernel put it */
    sigset_t mask;
    int streams[3]; /* its standard input, output and error; negative for glim's own */
};

/* What the child tells just before its exec. It must be in shared memory. */
struct launch_report {
    struct rusage used;
    uint64_t written; /* bytes */
    struct timespec began;
    int failure; /* an errno value */
};

/* As fork returns. */
pid_t launch_command(const struct launch *launch, struct launch_report *report);
