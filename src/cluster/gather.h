/* Runs a command that ends by itself in several places, and shows the results together once all have come. */
#pragma once

#include "cluster/connection.h"
#include "cluster/survey.h"
#include "view/view.h"

/* One container, as one of its ids or its pod. */
struct request {
    const struct container *container;
    const char *source, *target;
    bool is_optional; /* if it fails, that is no gap so long as another of its container succeeds */
};

struct gather_setup {
    const struct kubectl *kubectl;
    const struct remote_command *command;
    const struct agents *agents;
    VEC(struct request) requests;
    const char *output;
    char *const *argv;
    struct strace_style style;
    bool gets_runs; /* which are merged; otherwise it gets text */
    bool json;
};

/* Returns the exit status: 0 if any succeeded. */
int gather_run(const struct gather_setup *setup, struct error *error);
