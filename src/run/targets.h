/* The processes that a command is about, and the files that they run. */
#pragma once

#include "engine/engine.h"
#include "target/cgroup.h"
#include "target/process.h"
#include "target/roster.h"
#include "view/view.h"

struct target_choice {
    /* One of these is set. */
    VEC(pid_t) pids;
    char *const *command;
    const char *executable, *cgroup, *unit, *container, *pod;
    bool everything;

    bool children;
    bool only_files;                              /* nothing will be attached */
    VEC(const char *) debug_files, debug_folders; /* each ends with a NULL, unless it is empty */
};

/* A process that was named, or is launched. */
struct target {
    struct process process;
    struct file *program;
    bool exited;
};

struct targets {
    VEC(struct target) all;
    struct roster roster;
    struct files files;
    const char *title;         /* of a cgroup, a program or everything, for messages; otherwise NULL */
    const char *mortal;        /* "container" or "pod", whose cgroup never comes back; otherwise NULL */
    struct file_list foreseen; /* a program that may not run yet, then its interpreter, then its libraries */
    bool libraries_foreseen;
    struct resolver *resolver; /* once probes are looked for */
    sigset_t first_mask;       /* a launched command gets the signal mask that glim was given */
    struct arena arena;
};

/* The name that was given for a cgroup, and its kind; or NULL. */
const char *target_choice_cgroup(const struct target_choice *choice, enum cgroup_naming *naming);
/* Call targets_close even if this fails. A command is not started yet. */
bool targets_open(struct targets *targets, const struct target_choice *choice, struct error *error);
/* Forks a command, unless that is done, and holds it before its exec. */
bool targets_start(struct targets *targets, struct error *error);
/* The launched command, or NULL. */
struct process *targets_command(const struct targets *targets);
struct scope_rule targets_scope(const struct targets *targets);
/* Adds the libraries to `foreseen`. */
void targets_foresee_libraries(struct targets *targets);
/* Makes the one process that there is the first of `all`. Fails if there are more, or none. */
bool targets_single_out(struct targets *targets, struct error *error);
/* Whether it is a container or a pod, and its cgroup has been seen to be gone. */
bool targets_are_gone(const struct targets *targets);
void targets_close(struct targets *targets);
/* For the start of a run that begins now. It lives as long as `targets`. */
struct run_start targets_describe(struct targets *targets, char *const *argv);
