#include "describe.h"

#include <stdio.h>

#define LOWER_CASE "abcdefghijklmnopqrstuvwxyz"

static void add_word(struct values *values, const char *word, size_t length)
{
    const size_t used = strlen(values->words);
    snprintf(values->words + used, sizeof values->words - used, "%s%.*s", used ? " " : "", (int)length, word);
    values->offer = OFFER_WORDS;
}

/* Of "a|b|TIME", up to a space: a and b. */
static void add_alternatives(struct values *values, const char *text)
{
    for (;; text++) {
        const size_t length = strcspn(text, "| \n");
        if (length && strspn(text, LOWER_CASE) == length)
            add_word(values, text, length);
        text += length;
        if (*text != '|')
            return;
    }
}

/* Of "a (a remark), b or c": a, b and c. */
static void add_listed(struct values *values, const char *text)
{
    while (*(text += strspn(text, ", )"))) {
        const size_t length = strcspn(text, *text == '(' ? ")" : ", ");
        if (*text != '(' && !starts_with(text, "or "))
            add_word(values, text, length);
        text += length;
    }
}

static enum offer offer_for(const struct option *option)
{
    if (option->kind == PIDS)
        return OFFER_PIDS;
    if (same(option->argument, "DIR") || same(option->name, "--cgroup"))
        return OFFER_FOLDERS;
    if (is_one_of(option->argument, "FILE PATH"))
        return OFFER_FILES;
    if (same(option->argument, "COMMAND"))
        return OFFER_COMMANDS;
    if (same(option->name, "--unit"))
        return OFFER_UNITS;
    if (same(option->name, "--namespace"))
        return OFFER_NAMESPACES;
    return same(option->name, "--context") ? OFFER_CONTEXTS : OFFER_NOTHING;
}

struct values values_of_option(const struct option *option)
{
    struct values values = {.offer = offer_for(option)};
    if (same(option->argument, "FORMAT"))
        add_listed(&values, option->help);
    else
        add_alternatives(&values, option->argument);
    return values;
}

struct values verbs_of(const struct command *command)
{
    struct values verbs = {0};
    for (const char *rest = command->usage; (rest = strstr(rest, command->name));) {
        rest += strlen(command->name);
        if (*rest == ' ')
            add_alternatives(&verbs, rest + 1);
    }
    return verbs;
}

enum offer operands_of(const struct command *command)
{
    if (command->bit & FOR_PODS)
        return OFFER_PODS;
    return strstr(command->usage, "FILE") ? OFFER_FILES : OFFER_NOTHING;
}

void quoted_add(struct text *out, const char *text, const char *special)
{
    for (; *text; text++) {
        if (strchr(special, *text))
            text_char(out, '\\');
        if (*text == '\'')
            text_add(out, "'\\''");
        else
            text_char(out, *text);
    }
}
