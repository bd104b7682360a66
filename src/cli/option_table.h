/* Every option, for parsing, help, man pages and completions. */
#pragma once

#include "cli/options.h"

enum option_kind {
    FLAG,
    TEXT,
    TEXTS,
    PATHS,
    SHARE,
    PIDS,
    DURATION,
    COUNT,
    SIZE,
    TALLY,
    LIMIT,
    OF_KUBECTL, /* it is only passed on */
};

struct option {
    const char *name;
    char letter;
    unsigned commands; /* command bits, and the marks below */
    enum option_kind kind;
    size_t field; /* in struct settings */
    const char *argument, *help;
    uint32_t least, most; /* of a LIMIT */
};

enum {
    NOT_IN_CLUSTER = 1 << 29, /* the plugin lacks it */
    STAYS_HERE = 1 << 30,     /* the plugin does not pass it to the nodes */
};

#define TARGETS \
    "-p PID, -- COMMAND, --exe PATH, --cgroup PATH, --unit NAME, --container ID, --pod UID or --all"
#define FIELD(name) offsetof(struct settings, name)

/* The command's next option after `previous`, or its first after NULL; NULL at the end. */
const struct option *option_next(const struct command *command, const struct option *previous);
/* Its letter, unless an earlier option of the command has that; or 0. */
char option_letter(const struct command *command, const struct option *option);
