/* The binary is two programs, told apart by the name that it is run under. */
#pragma once

#include "cli/options.h"

enum {
    MOST_COMMANDS = 16
};

struct program {
    const char *name; /* as it is typed */
    const char *file; /* of its executable and its man page */
    const char *summary, *usage, *examples;
    struct command commands[MOST_COMMANDS];
    size_t count;
};

struct program program_glim(void);
struct program program_plugin(void);

void help_write_overview(struct text *out, const struct program *program);
void help_write_command(struct text *out, const struct command *command);
/* What TARGET or PODS stands for in the command's usage, as a sentence; or NULL. */
const char *help_on_targets(const struct command *command);
