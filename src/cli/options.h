/* The command line: the commands, and what their options come to. */
#pragma once

#include "plan/plan.h"
#include "run/targets.h"

enum {
    EXIT_USAGE = 2
};

enum command_bit {
    FOR_TRACE = 1,
    FOR_LIST = 2,
    FOR_DOCTOR = 4,
    FOR_ASK = 8,
    FOR_PEEK = 16,
    FOR_SYSCALLS = 32,
    FOR_FLIGHT = 64,
    FOR_REPORT = 128,
    FOR_PROFILE = 256,
    FOR_BENCH = 512,
    FOR_AGENT = 1 << 10,
    /* The plugin's commands have these as well. */
    FOR_CLUSTER = 1 << 11,
    FOR_PODS = 1 << 12,
    FOR_APPLY = 1 << 13,
    FOR_POD_FLIGHT = 1 << 14,
    FOR_STATUS = 1 << 15,
    FOR_PROBING = FOR_TRACE | FOR_ASK | FOR_PEEK, /* those that place probes in programs */
    FOR_WATCHING = FOR_PROBING | FOR_SYSCALLS,
    FOR_LIVE = FOR_WATCHING | FOR_PROFILE,
    FOR_TARGETED = FOR_LIVE | FOR_LIST | FOR_FLIGHT,
};

struct words {
    VEC_FIELDS(const char *);
};

struct given_option {
    const struct option *option;
    const char *value;
};

struct settings {
    char *const *argv;
    const struct command *command;
    VEC(struct given_option) given;
    struct words words; /* the arguments that are no options */
    struct target_choice target;
    const char *output, *engine;
    uint64_t duration, count;
    struct capture_limits limits;
    double budget; /* negative if not given, and 0 for none */
    bool help, json, entry, explain;

    const char *condition, *by;
    struct words shown;
    uint64_t slower;
    bool errors, histogram, stack;
    uint32_t follow_calls;

    const char *script, *launch, *format;
    bool quiet, list, verbose;

    const char *at;
    uint64_t every;

    struct words expressions, traced;
    uint32_t string_size;
    struct strace_style style;
    bool syscalls, follows_forks, only_counts, only_failures, only_successes, descriptor_names;

    const char *name, *dump_folder;
    uint64_t ring_size, folder_size, last;
    uint32_t rings;

    const char *web, *token_file;
    uint32_t series_limit;
    uint64_t snapshot_period;

    uint32_t frequency, top; /* 0 if not given */
    bool off_cpu;

    uint32_t runs, warm_ups;
    bool shows_output, compares;

    const char *namespace, *selector, *container, *image, *lifetime;
    bool dry_run, keeps_flight, only_previous;

    const char *plugin_version;
    struct words sent_files, recorded_pods;
};

struct command {
    const char *name, *question; /* one without a question is not for users, and is not listed */
    const char *usage, *description, *examples;
    unsigned bit; /* of enum command_bit */
    /* Returns the exit status, having set the error if there is something to say. */
    int (*run)(const struct settings *settings, struct error *error);
};

const struct command *command_trace(void);
const struct command *command_ask(void);
const struct command *command_peek(void);
const struct command *command_syscalls(void);
const struct command *command_flight(void);
const struct command *command_profile(void);
const struct command *command_bench(void);
const struct command *command_report(void);
const struct command *command_list(void);
const struct command *command_doctor(void);
const struct command *command_agent(void);

struct settings settings_default(void);
/* Takes kubectl's flags from before the name of the plugin's command, and moves *arguments to that. */
bool settings_parse_leading(struct settings *settings, char *const **arguments, struct error *error);
/* `arguments` are those after the command's name. */
bool settings_parse(struct settings *settings, const struct command *command, char *const *arguments,
                    struct error *error);
void settings_free(struct settings *settings);
int settings_count_targets(const struct settings *settings);
/* Whether exactly one kind of target was given. */
bool settings_check_target(const struct settings *settings, struct error *error);
static inline const char *program_of(const struct command *command)
{
    return command->bit & FOR_CLUSTER ? "kubectl glim" : "glim";
}
