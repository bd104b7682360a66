/* Man pages and completions, written at build time from the tables that glim parses its options by. */
#pragma once

#include "base/match.h"
#include "cli/option_table.h"
#include "cli/programs.h"

/* Those that are for users. */
#define each_command(command, program)                                \
    for (const struct command *command = (program)->commands;         \
         command < (program)->commands + (program)->count; command++) \
        if (command->question)

#define each_option(option, command) \
    for (const struct option *option = NULL; (option = option_next(command, option));)

/* What the plugin takes before the name of a command. */
#define LEADING_FLAGS (&(const struct command){.name = "", .bit = FOR_CLUSTER | FOR_PODS})

/* What to offer for a value. Each shell has its own way to find them. */
enum offer {
    OFFER_NOTHING,
    OFFER_WORDS,
    OFFER_FILES,
    OFFER_FOLDERS,
    OFFER_COMMANDS,
    OFFER_PIDS,
    OFFER_UNITS,
    OFFER_PODS,
    OFFER_NAMESPACES,
    OFFER_CONTEXTS,
};

struct values {
    enum offer offer;
    char words[128]; /* with OFFER_WORDS: separated by spaces */
};

struct values values_of_option(const struct option *option);
/* What must come first, as `start` does in `flight start`. */
struct values verbs_of(const struct command *command);
enum offer operands_of(const struct command *command);

void man_write_glim(struct text *out, const struct program *glim);
void man_write_command(struct text *out, const struct command *command);
void man_write_plugin(struct text *out, const struct program *plugin);

/* The functions that packaging/completion/candidates.sh reads. */
void bash_write_table(struct text *out, const struct program *program);
void zsh_write(struct text *out, const struct program *glim);
void fish_write(struct text *out, const struct program *glim);

/* Text inside single quotes, with a backslash before each of `special`. */
void quoted_add(struct text *out, const char *text, const char *special);
