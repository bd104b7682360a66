/* What differs between the start records, apart from what differs between any two runs. */
#include "base/match.h"
#include "event/json_reader.h"
#include "view/compare/comparison.h"
#include "view/settings.h"

enum {
    MOST_DIFFERENCES = 300,
    MOST_VALUES = 8, /* of one setting, over the sources of a merged run */
};

struct entry {
    const char *name, *text;
    int side;
};

struct flattening {
    struct arena *arena;
    VEC(struct entry) entries;
    int side;
};

static void add_entry(struct flattening *flat, const char *name, struct text *text)
{
    vec_push(&flat->entries,
             (struct entry){name, arena_format(flat->arena, "%s", text_string(text)), flat->side});
}

/* The members of a list share its name. The reader has bounded the depth. */
static void flatten(struct flattening *flat, const char *name, const struct value *value)
{
    CLEANUP(text_free) struct text text = {0};
    if (!value || same(name, "targets.pid"))
        return;
    if (value->kind != VALUE_STRUCT && value->kind != VALUE_LIST) {
        setting_write(&text, value);
        return add_entry(flat, name, &text);
    }
    for (const struct value *part = value->first; part; part = part->next)
        flatten(flat,
                value->kind == VALUE_STRUCT ? arena_format(flat->arena, "%.200s.%s", name, part->name) : name,
                part);
}

/* How many words the option takes up, in any of its spellings; 0 if this is not it. */
static size_t option_length(const char *const *word, const char *letter, const char *name)
{
    if (same(*word, letter) || same(*word, name))
        return word[1] ? 2 : 1;
    return starts_with(*word, letter) || (starts_with(*word, name) && (*word)[strlen(name)] == '=');
}

static void add_command_line(struct flattening *flat, const struct value *start)
{
    CLEANUP(text_free) struct text own = {0}, command = {0};
    const char *const *word = command_line_of(flat->arena, start);
    text_add(&own, "glim");
    for (word += *word != NULL; *word && !same(*word, "--");) {
        const size_t output = option_length(word, "-o", "--output"),
                     pids = option_length(word, "-p", "--pid");
        if (pids) {
            text_add(&own, " -p PID");
        } else if (!output) {
            text_char(&own, ' ');
            word_write(&own, *word);
        }
        word += MAX(output + pids, 1);
    }
    add_entry(flat, "argv", &own);
    for (word += *word != NULL; *word; word++) {
        text_add(&command, command.length ? " " : "");
        word_write(&command, *word);
    }
    if (command.length)
        add_entry(flat, "command", &command);
}

static int in_order(const void *left, const void *right)
{
    const struct entry *a = left, *b = right;
    const int names = strcmp(a->name, b->name);
    return names ? names : a->side != b->side ? a->side - b->side : strcmp(a->text, b->text);
}

/* Takes the entries with this name and side. Returns their distinct values, or NULL; `whole` gets them all.
 */
static const char *take_values(struct arena *arena, const struct entry **at, const struct entry *end,
                               const char *name, int side, struct text *whole)
{
    size_t count = 0, shown = 0;
    for (; *at < end && (*at)->side == side && same((*at)->name, name); ++*at) {
        if (count && same((*at)[-1].text, (*at)->text))
            continue;
        text_format(whole, "%s%s", count ? " | " : "", (*at)->text);
        shown = ++count <= MOST_VALUES ? whole->length : shown;
    }
    return count > MOST_VALUES
               ? arena_format(arena, "%.*s | and %zu more", (int)shown, whole->bytes, count - MOST_VALUES)
           : count ? arena_format(arena, "%s", text_string(whole))
                   : NULL;
}

static void add_differences(struct comparison *comparison, const struct entry *at, const struct entry *end)
{
    size_t count = 0;
    while (at < end) {
        CLEANUP(text_free) struct text first = {0}, second = {0};
        const char *name = at->name;
        const char *before = take_values(&comparison->arena, &at, end, name, BEFORE, &first);
        const char *after = take_values(&comparison->arena, &at, end, name, AFTER, &second);
        if ((!before || !after || !same(text_string(&first), text_string(&second))) &&
            ++count <= MOST_DIFFERENCES)
            vec_push(&comparison->configuration,
                     (struct difference){comparison_plain(comparison, name), {before, after}});
    }
    if (count > MOST_DIFFERENCES)
        comparison_note(comparison, "%zu more settings differ than are listed.", count - MOST_DIFFERENCES);
}

void compare_configuration(struct comparison *comparison)
{
    static const char *const keys[] = {"host", "targets", "version"};
    CLEANUP(arena_free) struct arena arena = {0};
    struct flattening flat = {.arena = &arena};
    for (; flat.side < SIDES; flat.side++) {
        vec_each (source, &comparison->facts[flat.side]->sources) {
            add_command_line(&flat, source->start);
            for (size_t i = 0; i < COUNT_OF(keys); i++)
                flatten(&flat, keys[i], member(source->start, keys[i]));
        }
    }
    vec_sort(&flat.entries, in_order);
    if (flat.entries.count)
        add_differences(comparison, flat.entries.items, flat.entries.items + flat.entries.count);
    vec_free(&flat.entries);
}
