#include "event/json_reader.h"

#include "base/escape.h"
#include "base/match.h"

#include <ctype.h>
#include <math.h>
#include <stdlib.h>

enum {
    NESTING_LIMIT = 512,
    REPLACEMENT_CHARACTER = 0xfffd,
};

/* The NUL at the end matches nothing, so no step goes past it. */
struct reader {
    struct arena *arena;
    char *at;
    unsigned depth;
};

static void skip_space(struct reader *reader)
{
    while (*reader->at == ' ' || *reader->at == '\n' || *reader->at == '\r' || *reader->at == '\t')
        reader->at++;
}

static bool take(struct reader *reader, char wanted)
{
    skip_space(reader);
    const bool found = *reader->at == wanted;
    reader->at += found;
    return found;
}

static int hex_digit(char digit)
{
    return !isxdigit((uint8_t)digit) ? -1 : digit <= '9' ? digit - '0' : (digit | ' ') - 'a' + 10;
}

/* Of "\uXXXX"; otherwise -1. */
static int code_unit(const char *at)
{
    int unit = at[0] == '\\' && at[1] == 'u' ? 0 : -1;
    for (int i = 2; i < 6 && unit >= 0; i++)
        unit = hex_digit(at[i]) < 0 ? -1 : unit * 16 + hex_digit(at[i]);
    return unit;
}

static char *put_character(char *to, uint32_t code)
{
    const unsigned more = (code >= 0x80) + (code >= 0x800) + (code >= 0x10000);
    *to++ = (char)(more ? (0xff80 >> more) | code >> 6 * more : code);
    for (unsigned i = more; i--;)
        *to++ = (char)(0x80 | (code >> 6 * i & 0x3f));
    return to;
}

/* An escape is never shorter than what it stands for. NULL if it is none. */
static char *unescape(struct reader *reader, char *to)
{
    static const char letters[] = "\"\\/bfnrt", meanings[] = "\"\\/\b\f\n\r\t";
    const char *letter = reader->at[1] ? strchr(letters, reader->at[1]) : NULL;
    if (letter) {
        reader->at += 2;
        *to = meanings[letter - letters];
        return to + 1;
    }
    int code = code_unit(reader->at);
    if (code < 0)
        return NULL;
    reader->at += 6;
    const int low = code >> 10 == 0xd800 >> 10 ? code_unit(reader->at) : -1;
    if (low >> 10 == 0xdc00 >> 10) {
        reader->at += 6;
        code = 0x10000 + ((code & 0x3ff) << 10) + (low & 0x3ff);
    }
    return put_character(to, code >> 11 == 0xd800 >> 11 ? REPLACEMENT_CHARACTER : (uint32_t)code);
}

/* After the opening quote. The bytes get a NUL after them. */
static bool read_string(struct reader *reader, struct value *out)
{
    char *const start = reader->at, *to = start;
    uint8_t all_bits = 0;
    while (*reader->at != '"') {
        char *from = reader->at;
        for (char byte; (uint8_t)(byte = *from) >= ' ' && byte != '"' && byte != '\\'; from++)
            all_bits |= (uint8_t)(*to++ = byte);
        reader->at = from;
        if (*from != '"' && (*from != '\\' || !(to = unescape(reader, to))))
            return false;
    }
    reader->at++;
    *to = '\0';
    out->bytes = (const uint8_t *)start;
    out->size = (size_t)(to - start);
    out->kind = all_bits < 0x80 || utf8_valid(out->bytes, out->size) ? VALUE_STRING : VALUE_BYTES;
    return true;
}

static bool skip_digits(struct reader *reader)
{
    const char *start = reader->at;
    while (*reader->at >= '0' && *reader->at <= '9')
        reader->at++;
    return reader->at > start;
}

static bool read_number(struct reader *reader, struct value *out)
{
    const char *start = reader->at;
    const bool is_negative = take(reader, '-');
    const char *digits = start + is_negative;
    if (!skip_digits(reader) || (*digits == '0' && reader->at > digits + 1))
        return false;
    const char *point = reader->at;
    if (*reader->at == '.' && (reader->at++, !skip_digits(reader)))
        return false;
    if (*reader->at == 'e' || *reader->at == 'E') {
        reader->at += 1 + (reader->at[1] == '+' || reader->at[1] == '-');
        if (!skip_digits(reader))
            return false;
    }
    bool fits = true;
    if (reader->at > point) {
        out->kind = VALUE_FLOAT;
        fits = isfinite(out->real = strtod(start, NULL));
    } else {
        for (; digits < point && fits; digits++)
            fits = !__builtin_mul_overflow(out->number, 10, &out->number) &&
                   !__builtin_add_overflow(out->number, *digits - '0', &out->number);
        fits = fits && (!is_negative || out->number <= UINT64_C(1) << 63);
        out->kind = is_negative && out->number ? VALUE_SIGNED : VALUE_UNSIGNED;
        out->number = is_negative ? -out->number : out->number;
    }
    if (!fits)
        *out = (struct value){.kind = VALUE_DIGITS,
                              .label = arena_string(reader->arena, start, (size_t)(reader->at - start))};
    return true;
}

static bool read_word(struct reader *reader, const char *word, struct value meaning, struct value *out)
{
    *out = meaning;
    const bool found = starts_with(reader->at, word);
    reader->at += found ? strlen(word) : 0;
    return found;
}

static bool recast_bytes(struct arena *arena, const struct value *hex, struct value *out)
{
    const char *digits = (const char *)hex->bytes;
    if (hex->size % 2 || strspn(digits, "0123456789abcdefABCDEF") != hex->size)
        return false;
    uint8_t *bytes = arena_allocate(arena, hex->size / 2 + 1);
    for (size_t i = 0; i < hex->size / 2; i++)
        bytes[i] = (uint8_t)(hex_digit(digits[2 * i]) * 16 + hex_digit(digits[2 * i + 1]));
    *out = (struct value){.kind = VALUE_BYTES, .bytes = bytes, .size = hex->size / 2};
    return true;
}

static void recast_map(struct value *pairs, struct value *out)
{
    for (const struct value *pair = pairs; pair; pair = pair->next)
        if (pair->kind != VALUE_LIST || !pair->first || !pair->first->next || pair->first->next->next)
            return;
    for (struct value *pair = pairs; pair; pair = pair->next)
        pair->first->next->next = pair->next ? pair->next->first : NULL;
    *out = (struct value){.kind = VALUE_MAP, .first = pairs ? pairs->first : NULL};
}

static void recast_text(struct arena *arena, const struct value *only, struct value *out)
{
    const char *text = (const char *)only->bytes;
    if (same(only->name, "$bytes"))
        recast_bytes(arena, only, out);
    else if (same(only->name, "$addr"))
        *out = (struct value){.kind = VALUE_ADDRESS, .number = strtoull(text, NULL, 16)};
    for (int absence = PRESENT + 1; absence < ABSENCES && same(only->name, "$unavailable"); absence++)
        if (same(text, absence_name(absence)))
            *out = (struct value){.kind = VALUE_ABSENT, .absence = absence};
}

/* An object whose keys begin with $ stands for another kind of value. One that is malformed stays a struct.
 */
static void recast(struct arena *arena, struct value *object)
{
    struct value *cut = (struct value *)member(object, "$cut"),
                 *inner = (struct value *)member(object, "$value");
    const struct value *length = member(object, "$len"), *only = object->first->next ? NULL : object->first;
    if (cut && cut->kind == VALUE_NULL) {
        *object = (struct value){.kind = VALUE_ABSENT, .absence = TOO_LARGE};
    } else if (cut) {
        const uint64_t whole = member_number(object, "$len");
        *object = *cut;
        object->cut = true;
        object->length_known = length != NULL;
        object->length = whole;
        object->next = NULL;
    } else if (inner && *member_text(object, "$type")) {
        *object = (struct value){.kind = VALUE_TYPED, .first = inner, .label = member_text(object, "$type")};
        inner->next = NULL;
    } else if (only && only->kind == VALUE_LIST && same(only->name, "$map")) {
        recast_map(only->first, object);
    } else if (only && only->kind == VALUE_STRING) {
        recast_text(arena, only, object);
    }
}

static bool read_value(struct reader *reader, struct value *out);

static bool read_parts(struct reader *reader, char closer, struct value *out)
{
    out->kind = closer == '}' ? VALUE_STRUCT : VALUE_LIST;
    if (take(reader, closer))
        return true;
    if (++reader->depth > NESTING_LIMIT)
        return false;
    for (struct value **end = &out->first; end == &out->first || take(reader, ','); end = &(*end)->next) {
        struct value key = {0};
        *end = arena_new(reader->arena, struct value);
        if ((closer == '}' && !(take(reader, '"') && read_string(reader, &key) && take(reader, ':'))) ||
            !read_value(reader, *end))
            return false;
        (*end)->name = (const char *)key.bytes;
    }
    reader->depth--;
    if (out->first && out->first->name && out->first->name[0] == '$')
        recast(reader->arena, out);
    return take(reader, closer);
}

static bool read_value(struct reader *reader, struct value *out)
{
    skip_space(reader);
    switch (*reader->at) {
    case '"':
        reader->at++;
        return read_string(reader, out);
    case '{':
    case '[':
        return read_parts(reader, *reader->at++ == '{' ? '}' : ']', out);
    case 't':
        return read_word(reader, "true", (struct value){.kind = VALUE_BOOL, .number = 1}, out);
    case 'f':
        return read_word(reader, "false", (struct value){.kind = VALUE_BOOL}, out);
    case 'n':
        return read_word(reader, "null", (struct value){.kind = VALUE_NULL}, out);
    default:
        return read_number(reader, out);
    }
}

struct value *json_read(struct arena *arena, char *text, size_t length)
{
    struct reader reader = {arena, text, 0};
    struct value *value = arena_new(arena, struct value);
    if (!read_value(&reader, value))
        return NULL;
    skip_space(&reader);
    return reader.at == text + length ? value : NULL;
}

const struct value *member(const struct value *object, const char *key)
{
    for (const struct value *field = object && object->kind == VALUE_STRUCT ? object->first : NULL; field;
         field = field->next)
        if (*field->name == *key && strcmp(field->name, key) == 0)
            return field;
    return NULL;
}

const char *member_text(const struct value *object, const char *key)
{
    const struct value *found = member(object, key);
    return found && found->kind == VALUE_STRING ? (const char *)found->bytes : "";
}

uint64_t member_number(const struct value *object, const char *key)
{
    const struct value *found = member(object, key);
    const double real = member_real(object, key, 0);
    return found && found->kind == VALUE_UNSIGNED ? found->number
           : real > 0 && real < 0x1p64            ? (uint64_t)real
                                                  : 0;
}

bool member_is_true(const struct value *object, const char *key)
{
    const struct value *found = member(object, key);
    return found && found->kind == VALUE_BOOL && found->number;
}

const struct value *member_parts(const struct value *object, const char *key)
{
    const struct value *found = member(object, key);
    return found && (found->kind == VALUE_LIST || found->kind == VALUE_STRUCT) ? found->first : NULL;
}

double member_real(const struct value *object, const char *key, double otherwise)
{
    const struct value *found = member(object, key);
    return found && value_is_number(found) ? value_as_real(found) : otherwise;
}
