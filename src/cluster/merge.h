/* Runs a command in every chosen container, and shows their streams as one run while they come. */
#pragma once

#include "cluster/connection.h"
#include "cluster/survey.h"
#include "run/showing.h"

struct merge_setup {
    const struct kubectl *kubectl;
    const struct pod_choice *choice;
    const struct remote_command *command;
    const struct showing *showing; /* its `new_view` is NULL for text */
    char *const *argv;
    struct strace_style style;
    uint64_t duration, count; /* 0 for no limit */
    uint32_t top;
    bool quiet;
};

/* Returns the exit status: 0 if any container gave a result. */
int merge_run(const struct merge_setup *setup, const struct survey *survey, struct error *error);
