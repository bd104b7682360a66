#include "script/syntax.h"

#include "base/escape.h"
#include "base/memory.h"

#include <stdarg.h>
#include <stdio.h>

/* In bytes. Together with the carets they fit in an error, so that its last line is never cut. */
enum {
    HEADING_LIMIT = 600,
    SHOWN_BEFORE = 60,
    SHOWN_LIMIT = 120,
};

struct position {
    unsigned line, column; /* from 1; the column counts characters */
    const char *line_start, *at;
};

static bool continues_character(char byte)
{
    return ((uint8_t)byte & 0xc0) == 0x80;
}

static struct position locate(struct span span)
{
    const char *text = span.source->text;
    struct position position = {1, 1, text, text + strnlen(text, span.offset)};
    for (const char *at = text; at < position.at; at++) {
        if (*at == '\n') {
            position.line++;
            position.column = 1;
            position.line_start = at + 1;
        } else if (!continues_character(*at)) {
            position.column++;
        }
    }
    return position;
}

const char *span_position(struct arena *arena, struct span span)
{
    struct position position = locate(span);
    return arena_format(arena, "%s:%u:%u", span.source->name, position.line, position.column);
}

/* Appends the character at `at` in a form that is safe on a terminal. Gives its length in the source. */
static size_t show_character(struct text *out, const char *at, const char *end)
{
    char character[5] = {*at == '\t' ? ' ' : *at};
    size_t length = 1;
    for (; (uint8_t)*at >= 0xc0 && length < 4 && at + length < end && continues_character(at[length]);
         length++)
        character[length] = at[length];
    escape_plain(out, character);
    return length;
}

/* The columns that valid UTF-8 takes. East Asian characters and emoji take two. */
static size_t columns_of(const char *bytes, size_t length)
{
    size_t columns = 0;
    for (size_t i = 0; i < length; i++) {
        uint8_t byte = (uint8_t)bytes[i];
        if (!continues_character(bytes[i]))
            columns += (byte >= 0xe3 && byte <= 0xed) || byte >= 0xf0 ? 2 : 1;
    }
    return columns;
}

/* The earliest start in the line that leaves at most SHOWN_BEFORE bytes before the caret. */
static const char *excerpt_start(struct position position)
{
    CLEANUP(text_free) struct text shown = {0};
    const char *start = position.at;
    while (start > position.line_start) {
        const char *earlier = start - 1;
        while (earlier > position.line_start && start - earlier < 4 && continues_character(*earlier))
            earlier--;
        for (const char *at = earlier; at < start;)
            at += show_character(&shown, at, start);
        if (shown.length > SHOWN_BEFORE)
            break;
        start = earlier;
    }
    return start;
}

static void write_excerpt(struct text *out, struct position position, size_t length)
{
    const char *end = strchrnul(position.at, '\n');
    const char *at = end - position.line_start <= SHOWN_LIMIT ? position.line_start : excerpt_start(position);
    CLEANUP(text_free) struct text line = {0};
    for (const char *probe = at; probe < position.at;)
        probe += show_character(&line, probe, position.at);
    if (line.length > SHOWN_LIMIT) /* a short line, but full of escapes */
        at = excerpt_start(position);
    line.length = 0;

    if (at > position.line_start)
        text_add(&line, "...");
    while (at < position.at)
        at += show_character(&line, at, position.at);
    size_t indent = columns_of(line.bytes, line.length), marked = line.length;
    while (at < end && line.length <= SHOWN_LIMIT) {
        bool inside = (size_t)(at - position.at) < length;
        at += show_character(&line, at, end);
        if (inside)
            marked = line.length;
    }
    size_t width = MAX(columns_of(line.bytes, marked), indent + 1);
    text_format(out, "\n%s%s\n", text_string(&line), at < end ? "..." : "");
    for (size_t i = 0; i < width; i++)
        text_char(out, i < indent ? ' ' : '^');
}

void span_error(struct error *error, struct span span, const char *format, ...)
{
    char message[HEADING_LIMIT];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);

    CLEANUP(text_free) struct text out = {0};
    struct position position = {0};
    if (span.source) {
        position = locate(span);
        escape_plain(&out, span.source->name);
        text_format(&out, ":%u:%u: ", position.line, position.column);
    }
    escape_plain(&out, message);
    if (out.length > HEADING_LIMIT)
        out.length = utf8_trim((const uint8_t *)out.bytes, HEADING_LIMIT);
    if (span.source)
        write_excerpt(&out, position, span.length);
    error_set(error, "%s", text_string(&out));
    error->has_excerpt = span.source != NULL;
}
