#include "base/escape.h"

enum style {
    PLAIN,
    QUOTED,
    JSON
};

static size_t sequence_length(uint8_t first)
{
    if (first < 0x80)
        return 1;
    if (first < 0xc2 || first > 0xf4)
        return 0;
    return first < 0xe0 ? 2 : first < 0xf0 ? 3 : 4;
}

/* The length of the character at `bytes`, or 0 if it is not valid. */
static size_t decode(const uint8_t *bytes, size_t left, uint32_t *code)
{
    static const uint32_t smallest[] = {0, 0, 0x80, 0x800, 0x10000};
    size_t length = sequence_length(bytes[0]);
    if (!length || length > left)
        return 0;
    *code = length == 1 ? bytes[0] : bytes[0] & (0x7fU >> length);
    for (size_t i = 1; i < length; i++) {
        if ((bytes[i] & 0xc0) != 0x80)
            return 0;
        *code = *code << 6 | (bytes[i] & 0x3f);
    }
    bool surrogate = *code >= 0xd800 && *code < 0xe000;
    return *code < smallest[length] || *code > 0x10ffff || surrogate ? 0 : length;
}

bool utf8_valid(const uint8_t *bytes, size_t length)
{
    for (size_t at = 0; at < length;) {
        uint32_t code;
        size_t step = bytes[at] < 0x80 ? 1 : decode(bytes + at, length - at, &code);
        if (!step)
            return false;
        at += step;
    }
    return true;
}

size_t utf8_trim(const uint8_t *bytes, size_t length)
{
    for (size_t back = 1; back <= 3 && back <= length; back++)
        if ((bytes[length - back] & 0xc0) != 0x80)
            return sequence_length(bytes[length - back]) > back ? length - back : length;
    return length;
}

static bool controls_display(uint32_t code)
{
    return code < 0x20 || (code >= 0x7f && code < 0xa0) || code == 0x61c || code == 0x200e ||
           code == 0x200f || (code >= 0x2028 && code <= 0x202e) || (code >= 0x2066 && code <= 0x2069);
}

static inline bool is_ordinary(uint8_t byte, enum style style)
{
    return byte >= 0x20 && byte < 0x7f && (style == PLAIN || (byte != '"' && byte != '\\')) &&
           (style != JSON || byte != '<');
}

/* Writes one character that is not ordinary, and returns how many bytes it had. */
static size_t escape_one(struct text *out, const uint8_t *bytes, size_t left, enum style style)
{
    static const char special[] = "\"\\\n\r\t", letters[] = "\"\\nrt";
    uint32_t code = 0;
    size_t length = decode(bytes, left, &code);
    const char *found = bytes[0] ? strchr(special, bytes[0]) : NULL;
    if (found)
        text_format(out, "\\%c", letters[found - special]);
    else if (length > 1 && !controls_display(code))
        text_append(out, bytes, length);
    else if (style != JSON && length <= 1)
        text_format(out, "\\x%02x", bytes[0]);
    else
        text_format(out, "\\u%04x", length ? code : 0xfffd);
    return length ? length : 1;
}

static inline void escape(struct text *out, const uint8_t *bytes, size_t length, enum style style)
{
    if (style != PLAIN)
        text_char(out, '"');
    for (size_t at = 0; at < length;) {
        size_t start = at;
        while (at < length && is_ordinary(bytes[at], style))
            at++;
        text_append(out, bytes + start, at - start);
        if (at < length)
            at += escape_one(out, bytes + at, length - at, style);
    }
    if (style != PLAIN)
        text_char(out, '"');
}

void escape_plain(struct text *out, const char *string)
{
    escape(out, (const uint8_t *)string, strlen(string), PLAIN);
}

void escape_quoted(struct text *out, const void *bytes, size_t length)
{
    escape(out, bytes, length, QUOTED);
}

void escape_json(struct text *out, const void *bytes, size_t length)
{
    escape(out, bytes, length, JSON);
}
