#include "view/settings.h"

#include "base/escape.h"
#include "event/json_reader.h"
#include "view/values.h"

void setting_write(struct text *out, const struct value *value)
{
    CLEANUP(text_free) struct text string = {0};
    if (value->kind != VALUE_STRING)
        return value_write_text(out, value, "null");
    text_append(&string, value->bytes, value->size);
    escape_plain(out, text_string(&string));
}

void word_write(struct text *out, const char *word)
{
    const bool is_plain = *word && !strpbrk(word, " \t\n\"'$&|;<>()*?`\\");
    if (!is_plain && strchr(word, '\''))
        return escape_quoted(out, word, strlen(word));
    text_add(out, is_plain ? "" : "'");
    escape_plain(out, word);
    text_add(out, is_plain ? "" : "'");
}

const char **command_line_of(struct arena *arena, const struct value *start)
{
    const struct value *first = member_parts(start, "argv");
    size_t count = 0;
    for (const struct value *word = first; word; word = word->next)
        count++;
    const char **words = arena_array(arena, const char *, count + 1), **end = words;
    for (const struct value *word = first; word; word = word->next)
        if (word->kind == VALUE_STRING)
            *end++ = arena_string(arena, (const char *)word->bytes, word->size);
    return words;
}
