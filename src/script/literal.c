/* Numbers, durations, characters and strings. */
#include "script/parser.h"

#include "base/clock.h"
#include "base/memory.h"

#include <ctype.h>
#include <strings.h>

uint64_t time_unit(const char *name)
{
    static const struct {
        const char *name;
        uint64_t nanoseconds;
    } UNITS[] = {
        {"ns", 1},          {"us", MICROSECOND},  {"ms", MILLISECOND},   {"s", SECOND},
        {"m", 60 * SECOND}, {"h", 3600 * SECOND}, {"d", 86400 * SECOND},
    };
    for (size_t i = 0; i < COUNT_OF(UNITS); i++)
        if (same(name, UNITS[i].name))
            return UNITS[i].nanoseconds;
    return 0;
}

/* 16 for what is not a digit. */
static unsigned digit_value(char character)
{
    int lower = tolower((unsigned char)character);
    if (!isxdigit(lower))
        return 16;
    return (unsigned)(isdigit(lower) ? lower - '0' : lower - 'a' + 10);
}

/* False if there are no digits, or too many. */
static bool read_digits(const char **at, unsigned base, uint64_t *out)
{
    bool valid = digit_value(**at) < base;
    for (*out = 0; digit_value(**at) < base || **at == '_'; (*at)++)
        if (**at != '_' &&
            (__builtin_mul_overflow(*out, base, out) || __builtin_add_overflow(*out, digit_value(**at), out)))
            valid = false;
    return valid;
}

/* Reads an integer, and leaves *at at its suffix. */
static bool read_integer(const char **at, uint64_t *out)
{
    if (!strncasecmp(*at, "0x", 2) || !strncasecmp(*at, "0b", 2)) {
        *at += 2;
        return read_digits(at, tolower((unsigned char)(*at)[-1]) == 'x' ? 16 : 2, out);
    }
    if (!read_digits(at, **at == '0' ? 8 : 10, out))
        return false;
    if (**at != 'e' && **at != 'E')
        return true;
    uint64_t exponent;
    (*at)++;
    if (!read_digits(at, 10, &exponent))
        return false;
    for (; *out && exponent; exponent--)
        if (__builtin_mul_overflow(*out, 10, out))
            return false;
    return true;
}

bool integer_from_text(const char *text, uint64_t *out)
{
    bool negative = *text == '-';
    text += negative;
    uint64_t value;
    if (!read_integer(&text, &value) || *text || (negative && value > UINT64_C(1) << 63))
        return false;
    *out = negative ? -value : value;
    return true;
}

static bool number_value(const char *text, uint64_t *out)
{
    if (strchr(text, '.'))
        return isalpha((unsigned char)text[strlen(text) - 1]) && duration_parse(text, out);
    if (!read_integer(&text, out))
        return false;
    if (!*text || is_one_of(text, "u l ul lu ll ull llu U L UL LU LL ULL LLU"))
        return true;
    return time_unit(text) && !__builtin_mul_overflow(*out, time_unit(text), out);
}

void lex_number(struct parser *parser, struct token *token)
{
    uint32_t offset = token->span.offset;
    const char *start = parser->source->text + offset, *end = start;
    /* In `$t.0.1` the digits are two fields. */
    bool is_field = offset >= 2 && start[-1] == '.' && start[-2] != '.';
    while (isalnum((unsigned char)*end) || *end == '_' ||
           (*end == '.' && !is_field && isdigit((unsigned char)end[1])))
        end++;
    token->kind = TOKEN_INTEGER;
    token->span.length = (uint32_t)(end - start);
    token->text = arena_string(parser->arena, start, token->span.length);
    if (number_value(token->text, &token->number))
        return;
    if (strchr(token->text, '.'))
        parser_refuse(parser, token->span,
                      "floating-point numbers are not supported, but for durations such as 1.5ms");
    else
        parser_refuse(parser, token->span,
                      "not a 64-bit integer, nor a duration in ns, us, ms, s, m, h or d");
}

/* Reads what follows a backslash. -1 if it is no escape. */
static int read_escape(const char **at)
{
    static const char LETTERS[] = "ntrabfve\\\"'", MEANINGS[] = "\n\t\r\a\b\f\v\033\\\"'";
    const char *letter = **at ? strchr(LETTERS, **at) : NULL;
    if (letter) {
        (*at)++;
        return MEANINGS[letter - LETTERS];
    }
    bool hex = **at == 'x';
    *at += hex;
    unsigned base = hex ? 16 : 8, value = 0, count = 0;
    for (; count < (hex ? 2 : 3) && digit_value(**at) < base; count++)
        value = value * base + digit_value(*(*at)++);
    return count && value <= UINT8_MAX ? (int)value : -1;
}

void lex_quoted(struct parser *parser, struct token *token)
{
    const char *text = parser->source->text, *start = text + token->span.offset, *at = start + 1;
    CLEANUP(text_free) struct text value = {0};
    while (*at != *start) {
        if (!*at || *at == '\n') {
            parser_refuse(parser, token->span, "this quote is not closed on its line");
            return;
        }
        struct span escape = {parser->source, (uint32_t)(at - text), 2};
        int byte = (unsigned char)*at++;
        if (byte == '\\')
            byte = read_escape(&at);
        if (byte < 0) {
            parser_refuse(parser, escape, "unknown escape; write \\\\ for a backslash");
            return;
        }
        text_char(&value, (char)byte);
    }
    token->span.length = (uint32_t)(at + 1 - start);
    token->text = arena_copy(parser->arena, text_string(&value), value.length + 1);
    token->kind = *start == '"' ? TOKEN_STRING : TOKEN_INTEGER;
    token->number = *start == '"' ? value.length : (unsigned char)token->text[0];
    if (*start == '\'' && value.length != 1)
        parser_refuse(parser, token->span, "single quotes hold one character; a string takes double quotes");
}
