/* The processes that a command is about, and the files that they run. */
#pragma once

#include "lang/module.h"
#include "target/process.h"
#include "view/view.h"

/* One of these is set. */
struct target_choice {
    VEC(pid_t) pids;
    char *const *command;
    const char *executable; /* the file alone, with no process */
};

struct target {
    struct process process;
    struct module *module;
    bool exited;
};

struct targets {
    VEC(struct target) all;
    VEC(struct module *) modules; /* each file once */
    struct arena arena;
};

/* Call targets_close even if this fails. A command is not started yet. */
bool targets_open(struct targets *targets, const struct target_choice *choice, struct error *error);
void targets_close(struct targets *targets);
/* For the start of a run that begins now. It lives as long as `targets`. */
struct run_start targets_describe(struct targets *targets, char *const *argv);
