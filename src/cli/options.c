#include "cli/options.h"

#include "base/clock.h"
#include "base/match.h"

#include <ctype.h>
#include <errno.h>
#include <unistd.h>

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
    LIMIT
};

enum {
    MOST_BUFFER = 32000,
    USUAL_BUFFER = 32,
};

struct option {
    const char *name;
    char letter;
    unsigned commands;
    enum option_kind kind;
    size_t field; /* in struct settings */
    const char *argument, *help;
    uint32_t least, most; /* of a LIMIT */
};

#define TARGETS "-p PID, -- COMMAND, --exe PATH, --cgroup PATH, --unit NAME, --container ID or --all"
#define FIELD(name) offsetof(struct settings, name)

// clang-format off
static const struct option options[] = {
    {"--pid", 'p', FOR_TARGETED, PIDS, 0, "PID[,PID]", "these running processes, with all their threads", 0, 0},
    {"--children", 0, FOR_PROBING | FOR_LIST | FOR_PROFILE, FLAG, FIELD(target.children), NULL, "with -p: also their descendants, now or later", 0, 0},
    {"--children", 'f', FOR_SYSCALLS | FOR_FLIGHT, FLAG, FIELD(follows_forks), NULL, "with -p: also their descendants, now or later", 0, 0},
    {"--exe", 0, FOR_TARGETED, TEXT, FIELD(target.executable), "PATH", "all that run this file, now or later", 0, 0},
    {"--cgroup", 0, FOR_TARGETED, TEXT, FIELD(target.cgroup), "PATH", "all in this cgroup and below it, now or later", 0, 0},
    {"--unit", 0, FOR_TARGETED, TEXT, FIELD(target.unit), "NAME", "the same for a systemd unit", 0, 0},
    {"--container", 0, FOR_TARGETED, TEXT, FIELD(target.container), "ID", "the same for a container, by its id or the start of that", 0, 0},
    {"--all", 0, FOR_TARGETED, FLAG, FIELD(target.everything), NULL, "every process on the machine", 0, 0},
    {"--command", 'c', FOR_ASK, TEXT, FIELD(launch), "COMMAND", "launch this, split at spaces; the same as -- COMMAND", 0, 0},
    {"--script", 'e', FOR_ASK, TEXT, FIELD(script), "SCRIPT", "the script itself, instead of a file", 0, 0},
    {"--list", 'l', FOR_ASK, FLAG, FIELD(list), NULL, "list the probes that fit a pattern", 0, 0},
    {"--verbose", 'v', FOR_ASK, FLAG, FIELD(verbose), NULL, "with -l: also their arguments", 0, 0},
    {"--quiet", 'q', FOR_ASK | FOR_SYSCALLS | FOR_PROFILE | FOR_BENCH, FLAG, FIELD(quiet), NULL, "print only results, and what went wrong", 0, 0},
    {"--format", 'f', FOR_ASK, TEXT, FIELD(format), "text|json", "as bpftrace prints it", 0, 0},
    {"--at", 0, FOR_PEEK, TEXT, FIELD(at), "FUNCTION", "sample at its entry, one call in each period", 0, 0},
    {"--every", 0, FOR_PEEK, DURATION, FIELD(every), "TIME", "keep sampling with this period (with --at, default 1s)", 0, 0},
    {"--entry", 0, FOR_TRACE, FLAG, FIELD(entry), NULL, "entries only, the cheapest form", 0, 0},
    {"--show", 0, FOR_TRACE, TEXTS, FIELD(shown), "EXPR", "show this instead of every argument; repeatable", 0, 0},
    {"--if", 0, FOR_TRACE, TEXT, FIELD(condition), "EXPR", "only the calls for which this holds", 0, 0},
    {"--slower", 0, FOR_TRACE | FOR_SYSCALLS, DURATION, FIELD(slower), "TIME", "only the calls that take this long", 0, 0},
    {"--errors", 0, FOR_TRACE, FLAG, FIELD(errors), NULL, "only an error, Err, negative C result, panic or throw", 0, 0},
    {"--hist", 0, FOR_TRACE, FLAG, FIELD(histogram), NULL, "no events: counts, percentiles and a latency histogram", 0, 0},
    {"--by", 0, FOR_TRACE, TEXT, FIELD(by), "EXPR", "the same, for each value of this", 0, 0},
    {"--stack", 0, FOR_TRACE | FOR_SYSCALLS, FLAG, FIELD(stack), NULL, "with the call stack", 0, 0},
    {"--follow-calls", 0, FOR_TRACE, LIMIT, FIELD(follow_calls), "N", "also what it calls, N levels down", 0, 16},
    {"--syscalls", 0, FOR_TRACE, FLAG, FIELD(syscalls), NULL, "also the system calls, inside the tree", 0, 0},
    {"--expr", 'e', FOR_TRACE | FOR_SYSCALLS | FOR_FLIGHT, TEXTS, FIELD(expressions), "trace=SET", "only these system calls: names, %classes, /regex; ! for all but", 0, 0},
    {"--trace", 0, FOR_SYSCALLS | FOR_FLIGHT, TEXTS, FIELD(traced), "SET", "the same as -e trace=SET", 0, 0},
    {"--decode-fds", 'y', FOR_TRACE | FOR_SYSCALLS | FOR_FLIGHT, FLAG, FIELD(descriptor_names), NULL, "show what each descriptor stands for", 0, 0},
    {"--string-limit", 's', FOR_TRACE | FOR_SYSCALLS | FOR_FLIGHT, LIMIT, FIELD(string_size), "N", "bytes of a system call's buffer (default 32)", 0, MOST_BUFFER},
    {"--summary-only", 'c', FOR_SYSCALLS, FLAG, FIELD(only_counts), NULL, "no lines: calls, errors and time for each system call", 0, 0},
    {"--failed-only", 'Z', FOR_SYSCALLS, FLAG, FIELD(only_failures), NULL, "only the calls that fail", 0, 0},
    {"--successful-only", 'z', FOR_SYSCALLS, FLAG, FIELD(only_successes), NULL, "only the calls that succeed", 0, 0},
    {"--syscall-times", 'T', FOR_SYSCALLS | FOR_REPORT, FLAG, FIELD(style.durations), NULL, "show how long each call took", 0, 0},
    {"--timestamps", 't', FOR_SYSCALLS | FOR_REPORT, TALLY, FIELD(style.clock), NULL, "show the time; -tt with microseconds, -ttt since 1970", 0, 0},
    {"--size", 0, FOR_FLIGHT, SIZE, FIELD(ring_size), "BYTES", "of each ring, rounded up to a power of two (default 4M)", 0, 0},
    {"--rings", 0, FOR_FLIGHT, LIMIT, FIELD(rings), "N", "how many; each cgroup or pid gets one while they last", 1, 1024},
    {"--dump-dir", 0, FOR_FLIGHT, TEXT, FIELD(dump_folder), "DIR", "where to dump when a process fails", 0, 0},
    {"--dump-dir-size", 0, FOR_FLIGHT, SIZE, FIELD(folder_size), "BYTES", "the oldest dumps there go beyond this (default 256M)", 0, 0},
    {"--last", 0, FOR_FLIGHT, DURATION, FIELD(last), "TIME", "dump only the latest calls: 30s", 0, 0},
    {"--name", 0, FOR_FLIGHT, TEXT, FIELD(name), "NAME", "of the recorder, to use in place of its target", 0, 0},
    {"--frequency", 'F', FOR_PROFILE, LIMIT, FIELD(frequency), "HZ", "samples for each second on a CPU (default 99)", 1, 10000},
    {"--off-cpu", 0, FOR_PROFILE, FLAG, FIELD(off_cpu), NULL, "where threads wait, and for how long", 0, 0},
    {"--runs", 0, FOR_BENCH, LIMIT, FIELD(runs), "N", "how often to run the command (default 5)", 1, 100000},
    {"--warmup", 0, FOR_BENCH, LIMIT, FIELD(warm_ups), "N", "runs before those, which are not measured", 0, 100000},
    {"--show-output", 0, FOR_BENCH, FLAG, FIELD(shows_output), NULL, "pass on what the command prints", 0, 0},
    {"--format", 0, FOR_REPORT, TEXT, FIELD(format), "FORMAT", "text (the default), html, folded, pprof, perfetto or json", 0, 0},
    {"--compare", 0, FOR_REPORT, FLAG, FIELD(compares), NULL, "what changed from the first of two runs to the second", 0, 0},
    {"--top", 0, FOR_PROFILE | FOR_REPORT, LIMIT, FIELD(top), "N", "how many functions of a profile to list (default 25)", 1, 100000},
    {"--duration", 'd', FOR_LIVE | FOR_FLIGHT, DURATION, FIELD(duration), "TIME", "stop after this long: 500ms, 10s, 2m", 0, 0},
    {"--count", 'n', FOR_LIVE, COUNT, FIELD(count), "N", "stop after N events", 0, 0},
    {"--budget", 0, FOR_LIVE, SHARE, FIELD(budget), "PERCENT|off", "of one core, for probes (default 10%; off when launching)", 0, 0},
    {"--max-depth", 0, FOR_PROBING, LIMIT, FIELD(limits.depth), "N", "pointers to follow from a value (default 3)", 0, MOST_DEPTH},
    {"--max-string", 0, FOR_PROBING, LIMIT, FIELD(limits.string), "N", "bytes of a string (default 256)", 0, MOST_STRING},
    {"--max-items", 0, FOR_PROBING, LIMIT, FIELD(limits.items), "N", "elements of an array, slice or map (default 16)", 0, MOST_ITEMS},
    {"--debug-file", 0, FOR_LIVE | FOR_LIST, PATHS, FIELD(target.debug_files), "FILE", "debug data that is kept outside the program; repeatable", 0, 0},
    {"--debug-dir", 0, FOR_LIVE | FOR_LIST, PATHS, FIELD(target.debug_folders), "DIR", "also look for debug data there; repeatable", 0, 0},
    {"--engine", 0, FOR_WATCHING, TEXT, FIELD(engine), "bpf|ptrace", "ptrace needs no privilege, but stops the target at each hit", 0, 0},
    {"--every", 0, FOR_TRACE | FOR_ASK, DURATION, FIELD(snapshot_period), "TIME", "with --json: also save the maps this often, for heatmaps", 0, 0},
    {"--every", 0, FOR_BENCH, DURATION, FIELD(every), "TIME", "the period of the timeline (default 100ms)", 0, 0},
    {"--json", 0, FOR_TARGETED | FOR_BENCH | FOR_REPORT, FLAG, FIELD(json), NULL, "JSON Lines instead of text", 0, 0},
    {"--output", 'o', FOR_TARGETED | FOR_REPORT | FOR_BENCH, TEXT, FIELD(output), "FILE", "write there, readable by its owner alone", 0, 0},
    {"--web", 0, FOR_LIVE, TEXT, FIELD(web), "[ADDR:]PORT", "also show it live in a browser, and serve /metrics", 0, 0},
    {"--web-token-file", 0, FOR_LIVE, TEXT, FIELD(token_file), "FILE", "a fixed token for --web; GLIM_WEB_TOKEN gives one too", 0, 0},
    {"--max-series", 0, FOR_LIVE, LIMIT, FIELD(series_limit), "N", "keys of each map in /metrics (default 200)", 1, 100000},
    {"--explain", 0, FOR_LIVE, FLAG, FIELD(explain), NULL, "attach nothing; show the probe sites, their code and cost", 0, 0},
    {"--help", 'h', ~0U, FLAG, FIELD(help), NULL, "show this help", 0, 0},
};
// clang-format on

static bool parse_share(const char *text, double *share)
{
    char *end;
    *share = strtod(text, &end) / 100;
    if (same(text, "off"))
        return true;
    return end == text + strspn(text, "0123456789.") && (!*end || same(end, "%")) && *share > 0 &&
           *share <= 1000;
}

/* Reads digits, and moves *text past them. */
static bool parse_digits(const char **text, uint64_t *number)
{
    char *end;
    errno = 0;
    *number = strtoull(*text, &end, 10);
    bool valid = isdigit((uint8_t) * *text) && !errno;
    *text = end;
    return valid;
}

static bool parse_size(const char *text, uint64_t *size)
{
    static const char units[] = "KMG";
    if (!parse_digits(&text, size) || !*size || *size > UINT32_MAX)
        return false;
    const char *unit = *text ? strchr(units, toupper((uint8_t)*text)) : NULL;
    *size <<= unit ? 10 * (unit - units + 1) : 0;
    return !text[unit != NULL] || is_one_of(text + (unit != NULL), "B iB");
}

static bool add_pids(struct settings *settings, const char *text)
{
    for (uint64_t pid; parse_digits(&text, &pid) && pid && pid <= INT32_MAX; text++) {
        bool known = false;
        vec_each (earlier, &settings->target.pids)
            known |= *earlier == (pid_t)pid;
        if (!known)
            vec_push(&settings->target.pids, (pid_t)pid);
        if (*text != ',' && *text != ' ' && *text != '\n')
            return !*text;
    }
    return false;
}

static bool apply(struct settings *settings, const struct option *option, const char *value,
                  struct error *error)
{
    void *field = (char *)settings + option->field;
    const char *rest = value;
    uint64_t number;
    switch (option->kind) {
    case FLAG:
        *(bool *)field = true;
        return true;
    case SHARE:
        return parse_share(value, field) ||
               fail(error, "%s takes a share of one core above zero, such as 5%%, or off; not '%s'",
                    option->name, value);
    case PATHS:
        ((struct words *)field)->count -= ((struct words *)field)->count > 0;
        vec_push((struct words *)field, value);
        vec_push((struct words *)field, NULL);
        return access(value, R_OK) == 0 ||
               fail_errno(error, errno, "%s: cannot read %s", option->name, value);
    case TEXTS:
        vec_push((struct words *)field, value);
        return true;
    case TEXT:
        if (*(const char **)field && option->field == FIELD(condition))
            return fail(error, "give %s once; join conditions with &&", option->name);
        if (option->field == FIELD(engine) && !same(value, "bpf") && !same(value, "ptrace"))
            return fail(error, "%s takes bpf or ptrace, not '%s'", option->name, value);
        *(const char **)field = value;
        return *value || fail(error, "%s needs a %s", option->name, option->argument);
    case PIDS:
        return add_pids(settings, value) ||
               fail(error, "%s takes process ids, as in -p 1234 or -p 1234,1240, not '%s'", option->name,
                    value);
    case DURATION:
        if (option->field == FIELD(slower) && *value && isdigit((uint8_t)value[strlen(value) - 1]))
            return fail(error, "%s needs a unit, as in %sms", option->name, value);
        return (duration_parse(value, field) && *(uint64_t *)field) ||
               fail(error, "%s takes a time above zero, such as 500ms, 10s or 2m, not '%s'", option->name,
                    value);
    case TALLY:
        ++*(uint32_t *)field;
        return true;
    case SIZE:
        return parse_size(value, field) ||
               fail(error, "%s takes a size such as 512K, 16M or 1G, not '%s'", option->name, value);
    case COUNT:
        return (parse_digits(&rest, field) && !*rest && *(uint64_t *)field) ||
               fail(error, "%s takes a whole number above zero, not '%s'", option->name, value);
    default:
        if (!parse_digits(&rest, &number) || *rest || number < option->least || number > option->most)
            return fail(error, "%s takes a number from %u to %u, not '%s'", option->name, option->least,
                        option->most, value);
        *(uint32_t *)field = (uint32_t)number;
        return true;
    }
}

/* Sets *value to what is attached to the option, as in -p12 and --pid=12, or to NULL. */
static const struct option *find_option(const struct command *command, const char *word, const char **value)
{
    for (const struct option *option = options; option < options + COUNT_OF(options); option++) {
        size_t length = word[1] == '-' ? strlen(option->name) : 2;
        bool matches = word[1] == '-'
                           ? starts_with(word, option->name) && (!word[length] || word[length] == '=')
                           : word[1] == option->letter && (!word[2] || option->argument);
        if (matches && option->commands & command->bit) {
            *value = !word[length] ? NULL : word + length + (word[length] == '=');
            return option;
        }
    }
    return NULL;
}

/* strace's flags can be joined, as in -fTtt or -fp12. Applies all but the last, which is found as above. */
static const struct option *apply_bundle(struct settings *settings, const struct command *command,
                                         const char *word, const char **value)
{
    for (const char *letter = word + 1; word[1] != '-'; letter++) {
        const struct option *option = find_option(command, (char[]){'-', *letter, '\0'}, value);
        if (!option || option->argument || !letter[1]) {
            *value = letter[1] ? letter + 1 : NULL;
            return option;
        }
        apply(settings, option, "", &(struct error){0});
    }
    return NULL;
}

static bool refuse_unknown(const struct command *command, const char *word, struct error *error)
{
    CLEANUP(text_free) struct text advice = {0};
    struct suggestions suggestions = {.wanted = word};
    for (size_t i = 0; i < COUNT_OF(options); i++)
        if (options[i].commands & command->bit)
            suggestions_offer(&suggestions, options[i].name, options[i].name);
    if (!suggestions_write(&suggestions, &advice))
        text_format(&advice, "; see `glim %s --help`", command->name);
    return fail(error, "%s has no option %s%s", command->name, word, text_string(&advice));
}

bool settings_parse(struct settings *settings, const struct command *command, char *const *arguments,
                    struct error *error)
{
    *settings =
        (struct settings){.limits = DEFAULT_CAPTURE_LIMITS, .budget = -1, .string_size = USUAL_BUFFER};
    for (; *arguments; arguments++) {
        const char *word = *arguments, *value;
        if (same(word, "--")) {
            settings->target.command = arguments + 1;
            return arguments[1] || fail(error, "-- needs a command after it");
        }
        /* A negative number or an expression such as -(x + 1) is no option. */
        bool is_operand = command->bit & (FOR_ASK | FOR_PEEK) && word[0] == '-' &&
                          (isdigit((uint8_t)word[1]) || word[1] == '(');
        if (word[0] != '-' || !word[1] || is_operand) {
            vec_push(&settings->words, word);
            continue;
        }
        const struct option *option = find_option(command, word, &value);
        if (!option && command->bit & (FOR_SYSCALLS | FOR_FLIGHT | FOR_REPORT))
            option = apply_bundle(settings, command, word, &value);
        if (!option)
            return refuse_unknown(command, word, error);
        if (!option->argument && value)
            return fail(error, "%s takes no value", option->name);
        if (option->argument && !value && (!(value = *++arguments) || same(value, "--")))
            return fail(error, "%s needs a value: %s %s", word, word, option->argument);
        if (!apply(settings, option, value ? value : "", error))
            return false;
    }
    if (settings->snapshot_period && !settings->json)
        return fail(error, "--every saves maps in a run, so it goes with --json");
    if ((settings->token_file || settings->series_limit) && !settings->web)
        return fail(error, "--web-token-file and --max-series go with --web");
    /* People give strace's -f by habit, and every other target follows forks anyway. */
    settings->target.children |= settings->follows_forks && settings->target.pids.count;
    return true;
}

void settings_free(struct settings *settings)
{
    vec_free(&settings->words);
    vec_free(&settings->shown);
    vec_free(&settings->expressions);
    vec_free(&settings->traced);
    vec_free(&settings->target.debug_files);
    vec_free(&settings->target.debug_folders);
    vec_free(&settings->target.pids);
}

int settings_count_targets(const struct settings *settings)
{
    const struct target_choice *target = &settings->target;
    return (target->pids.count > 0) + (target->command != NULL) + (target->executable != NULL) +
           (target->cgroup != NULL) + (target->unit != NULL) + (target->container != NULL) +
           target->everything;
}

bool settings_check_target(const struct settings *settings, struct error *error)
{
    const int given = settings_count_targets(settings);
    if (given != 1)
        return fail(error, "%s: " TARGETS, given ? "give only one target" : "name a target");
    return !settings->target.children || settings->target.pids.count || settings->target.command ||
           fail(error, "--children goes with -p PID; the other targets take in new processes by themselves");
}

void options_write_help(struct text *out, const struct command *command)
{
    enum {
        HELP_COLUMN = 28
    };
    text_format(out, "Usage: %s\n\n%s\n%s\nOptions:\n", command->usage, command->description,
                command->bit & FOR_TARGETED ? "\nTARGET is " TARGETS ".\n" : "");
    for (const struct option *option = options; option < options + COUNT_OF(options); option++) {
        if (!(option->commands & command->bit))
            continue;
        size_t start = out->length;
        if (option->letter)
            text_format(out, "  -%c, ", option->letter);
        text_format(out, "%s%s %s", option->letter ? "" : "      ", option->name,
                    option->argument ? option->argument : "");
        text_format(out, "%*s %s\n", HELP_COLUMN - (int)MIN(out->length - start, HELP_COLUMN), "",
                    option->help);
    }
    text_format(out, "\nExamples:\n%s", command->examples);
}
