#include "cli/options.h"

#include "base/clock.h"
#include "base/match.h"
#include "cli/option_table.h"
#include "view/web/listener.h"

#include <ctype.h>
#include <errno.h>
#include <unistd.h>

enum {
    USUAL_BUFFER = 32,
};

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
    vec_push(&settings->given, (struct given_option){option, value});
    switch (option->kind) {
    case OF_KUBECTL:
        return true;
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
        if (settings->command->bit & FOR_CLUSTER && !isdigit((uint8_t)*value))
            return fail(error,
                        "after the command, -n is a count; write `kubectl glim -n %s ...`, or --namespace",
                        value);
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
    for (const struct option *option = NULL; (option = option_next(command, option));) {
        size_t length = word[1] == '-' ? strlen(option->name) : 2;
        bool matches = word[1] == '-'
                           ? starts_with(word, option->name) && (!word[length] || word[length] == '=')
                           : word[1] == option->letter && (!word[2] || option->argument);
        if (matches) {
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
    for (const struct option *option = NULL; (option = option_next(command, option));)
        suggestions_offer(&suggestions, option->name, option->name);
    if (!suggestions_write(&suggestions, &advice))
        text_format(&advice, "; see `%s %s --help`", program_of(command), command->name);
    return fail(error, "%s has no option %s%s", command->name, word, text_string(&advice));
}

struct settings settings_default(void)
{
    return (struct settings){.limits = DEFAULT_CAPTURE_LIMITS, .budget = -1, .string_size = USUAL_BUFFER};
}

/* Leaves *arguments at the last word that it took. */
static bool take_option(struct settings *settings, const struct command *command, char *const **arguments,
                        struct error *error)
{
    const char *word = **arguments, *value;
    const struct option *option = find_option(command, word, &value);
    if (!option && command->bit & (FOR_SYSCALLS | FOR_FLIGHT | FOR_REPORT))
        option = apply_bundle(settings, command, word, &value);
    if (!option)
        return refuse_unknown(command, word, error);
    if (!option->argument && value)
        return fail(error, "%s takes no value", option->name);
    if (option->argument && !value && (!(value = *++*arguments) || same(value, "--")))
        return fail(error, "%s needs a value: %s %s", word, word, option->argument);
    return apply(settings, option, value ? value : "", error);
}

bool settings_parse_leading(struct settings *settings, char *const **arguments, struct error *error)
{
    const struct command kubectl = {.bit = FOR_CLUSTER | FOR_PODS};
    for (const char *word, *value;
         (word = **arguments) && *word == '-' && !is_one_of(word, "--help -h --version -V"); ++*arguments) {
        if (!word[1] || !find_option(&kubectl, word, &value))
            return fail(
                error,
                "%s cannot stand before the command; only kubectl's -n, -l, -c, --context and the like can",
                word);
        if (!take_option(settings, &kubectl, arguments, error))
            return false;
    }
    return true;
}

bool settings_parse(struct settings *settings, const struct command *command, char *const *arguments,
                    struct error *error)
{
    settings->command = command;
    for (; *arguments; arguments++) {
        const char *word = *arguments;
        if (same(word, "--")) {
            settings->target.command = arguments + 1;
            if (!arguments[1])
                return fail(error, "-- needs a command after it");
            break;
        }
        /* A negative number or an expression such as -(x + 1) is no option. */
        bool is_operand = command->bit & (FOR_ASK | FOR_PEEK) && word[0] == '-' &&
                          (isdigit((uint8_t)word[1]) || word[1] == '(');
        if (word[0] != '-' || !word[1] || is_operand)
            vec_push(&settings->words, word);
        else if (!take_option(settings, command, &arguments, error))
            return false;
    }
    if (settings->snapshot_period && !settings->json)
        return fail(error, "--every saves maps in a run, so it goes with --json");
    if (settings->web && !listener_check(settings->web, error))
        return false;
    if ((settings->token_file || settings->series_limit) && !settings->web)
        return fail(error, "--web-token-file and --max-series go with --web");
    /* People give strace's -f by habit, and every other target follows forks anyway. */
    settings->target.children |= settings->follows_forks && settings->target.pids.count;
    return true;
}

void settings_free(struct settings *settings)
{
    vec_free(&settings->words);
    vec_free(&settings->given);
    vec_free(&settings->sent_files);
    vec_free(&settings->recorded_pods);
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
           (target->pod != NULL) + target->everything;
}

bool settings_check_target(const struct settings *settings, struct error *error)
{
    const int given = settings_count_targets(settings);
    if (given != 1)
        return fail(error, "%s: " TARGETS, given ? "give only one target" : "name a target");
    return !settings->target.children || settings->target.pids.count || settings->target.command ||
           fail(error, "--children goes with -p PID; the other targets take in new processes by themselves");
}
