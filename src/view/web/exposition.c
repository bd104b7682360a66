#include "view/web/exposition.h"

#include "base/escape.h"
#include "base/memory.h"
#include "view/script_values.h"

#include <ctype.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

enum {
    LONGEST_NAME = 128,
    LONGEST_LABEL = 256,
};

bool claim(struct claims *claims, const char *text)
{
    const uint64_t hash = hash_string(text);
    if (table_get(&claims->hashes, hash))
        return false;
    table_put(&claims->hashes, hash, claims);
    return true;
}

void exposition_name(struct text *out, const char *name)
{
    for (size_t i = 0; name[i] && i < LONGEST_NAME; i++)
        text_char(out, (char)(isascii(name[i]) && isalnum(name[i]) ? name[i] : '_'));
}

/* The format has an escape for a newline. Other control characters, and bytes that are not UTF-8, are spelled
 * as they are for a terminal. */
static void make_printable(struct text *out, const char *bytes, size_t length)
{
    CLEANUP(text_free) struct text piece = {0};
    for (size_t i = 0; i < length; i++) {
        if (bytes[i] && bytes[i] != '\n') {
            text_char(&piece, bytes[i]);
            continue;
        }
        escape_plain(out, text_string(&piece));
        text_add(out, bytes[i] ? "\n" : "\\x00");
        piece.length = 0;
    }
    escape_plain(out, text_string(&piece));
}

static void write_escaped(struct text *out, const char *string, bool is_quoted)
{
    for (; *string; string++) {
        if (*string == '\\' || *string == '\n' || (*string == '"' && is_quoted))
            text_char(out, '\\');
        text_char(out, (char)(*string == '\n' ? 'n' : *string));
    }
}

void exposition_label(struct text *labels, const char *name, const void *value, size_t length)
{
    CLEANUP(text_free) struct text printable = {0};
    make_printable(&printable, value, length);
    if (printable.length > LONGEST_LABEL) {
        const uint64_t hash = hash_string(text_string(&printable));
        printable.length = utf8_trim((const uint8_t *)printable.bytes, LONGEST_LABEL - strlen("…12345678"));
        text_format(&printable, "…%08x", (uint32_t)(hash ^ hash >> 32));
    }
    text_format(labels, "%s%s=\"", labels->length ? "," : "", name);
    write_escaped(labels, text_string(&printable), true);
    text_char(labels, '"');
}

void exposition_label_of(struct text *labels, const char *name, const struct value *value)
{
    CLEANUP(text_free) struct text text = {0};
    if (value->kind != VALUE_STACK)
        script_write_value(&text, value, (struct spelling){0});
    else
        for (const struct value *frame = value->first; frame; frame = frame->next) {
            script_write_value(&text, frame, (struct spelling){0});
            text_add(&text, frame->next ? ";" : "");
        }
    exposition_label(labels, name, text.bytes, text.length);
}

const char *exposition_distinct(struct claims *claims, struct arena *arena, struct text *labels)
{
    const size_t length = labels->length;
    for (size_t number = claims->hashes.count; length && !claim(claims, text_string(labels)); number++) {
        labels->length = length - 1;
        text_format(labels, "#%zu\"", number);
    }
    return arena_string(arena, text_string(labels), labels->length);
}

void exposition_family(struct text *out, const char *name, const char *suffix, const char *type,
                       const char *help)
{
    CLEANUP(text_free) struct text printable = {0};
    escape_plain(&printable, help);
    text_format(out, "# HELP %s%s ", name, suffix);
    write_escaped(out, text_string(&printable), false);
    text_format(out, "\n# TYPE %s%s %s\n", name, suffix, type);
}

void exposition_number(struct text *out, metric_number number)
{
    if (!isfinite(number))
        return text_add(out, isnan(number) ? "NaN" : number > 0 ? "+Inf" : "-Inf");
    if (number >= 0 && number <= UINT64_MAX && number == (uint64_t)number)
        return text_unsigned(out, (uint64_t)number);
    if (number < 0 && number >= INT64_MIN && number == (int64_t)number)
        return text_signed(out, (int64_t)number);
    char digits[32];
    snprintf(digits, sizeof digits, "%.15g", (double)number);
    if (strtod(digits, NULL) != (double)number)
        snprintf(digits, sizeof digits, "%.17g", (double)number);
    text_add(out, digits);
}

void exposition_sample(struct text *out, const char *name, const char *suffix, const char *labels,
                       metric_number number)
{
    text_add(out, name);
    text_add(out, suffix);
    if (*labels) {
        text_char(out, '{');
        text_add(out, labels);
        text_char(out, '}');
    }
    text_char(out, ' ');
    exposition_number(out, number);
    text_char(out, '\n');
}
