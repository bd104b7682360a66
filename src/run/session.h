/* One run, from placing the probes to the summary. */
#pragma once

#include "engine/engine.h"
#include "run/targets.h"

struct session_setup {
    const struct plan *plan;
    struct targets *targets;
    struct engine *engine;
    char *const *argv;
    const char *output; /* NULL for standard output */
    struct view *(*new_view)(struct output *output);
    uint64_t duration, count; /* 0 for no limit */
};

/* Runs until the targets exit, a limit is reached or a signal comes. Sets *status to that of a launched
 * command that has ended. */
bool session_run(const struct session_setup *setup, int *status, struct error *error);
