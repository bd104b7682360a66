#include "view/printing.h"

#include "base/escape.h"
#include "base/memory.h"
#include "script/format.h"
#include "view/script_values.h"

#include <stdio.h>

static void write_literal(struct text *out, const struct format_part *part)
{
    for (size_t i = 0; i < part->text_length; i++) {
        text_char(out, part->text[i]);
        i += part->text[i] == '%' && i + 1 < part->text_length && part->text[i + 1] == '%';
    }
}

/* Brings what was written from `start` on to the part's width. */
static void pad(struct text *out, size_t start, const struct format_part *part)
{
    size_t length = out->length - start;
    if (part->width < 0 || length >= (size_t)part->width)
        return;
    size_t missing = (size_t)part->width - length;
    char *gap = text_room(out, missing);
    if (!strchr(part->flags, '-')) {
        gap -= length;
        memmove(gap + missing, gap, length);
    }
    memset(gap, ' ', missing);
    out->length += missing;
}

/* False for a value that is no integer in any sense. */
static bool integer_of(const struct value *value, uint64_t *number)
{
    *number = value->kind == VALUE_NULL ? 0 : value->number;
    return value->kind == VALUE_NULL || value->kind == VALUE_BOOL || value->kind == VALUE_SIGNED ||
           value->kind == VALUE_UNSIGNED || value->kind == VALUE_ADDRESS || value->kind == VALUE_NAME;
}

/* The C library does the flags. Its format is made of what format_next has checked, never of a target's text.
 */
static bool write_number(struct text *out, const struct format_part *part, const struct value *value)
{
    uint64_t number;
    bool is_integer = integer_of(value, &number), wants_real = strchr("feg", part->letter) != NULL;
    if (!is_integer && !(wants_real && value->kind == VALUE_FLOAT))
        return false;
    char format[sizeof part->flags + 8];
    snprintf(format, sizeof format, "%%%s*.*%s%c", part->flags, wants_real ? "" : "l", part->letter);
    int width = MAX(part->width, 0);
    if (wants_real) {
        double whole = value->kind == VALUE_SIGNED ? (double)(int64_t)number : (double)number;
        text_format(out, format, width, part->precision, is_integer ? whole : value->real);
    } else if (part->letter == 'd' || part->letter == 'i') {
        text_format(out, format, width, part->precision, sign_extend(number, 8 * part->size));
    } else {
        text_format(out, format, width, part->precision, low_bits(number, 8 * part->size));
    }
    return true;
}

static void write_string(struct text *out, const struct value *value, int precision, struct spelling spelling)
{
    struct value string = *value;
    if (value->kind == VALUE_NAME)
        string = (struct value){
            .kind = VALUE_STRING, .bytes = (const uint8_t *)value->label, .size = strlen(value->label)};
    if (!value_has_bytes(&string))
        return script_write_value(out, value, spelling);
    if (precision >= 0 && (size_t)precision <= string.size) {
        string.size = (size_t)precision;
        string.cut = false;
    }
    script_write_raw(out, &string, spelling);
}

/* A value that does not suit its conversion is shown as it is. */
static void write_conversion(struct text *out, const struct format_part *part, const struct value *value,
                             struct spelling spelling)
{
    uint64_t number;
    if (strchr("diuxXofeg", part->letter) && write_number(out, part, value))
        return;
    if (part->letter == 'p' && integer_of(value, &number))
        return number ? text_format(out, "%#lx", number) : text_add(out, "(nil)");
    if (part->letter == 'c' && integer_of(value, &number)) {
        uint8_t byte = (uint8_t)number;
        return script_write_raw(out, &(struct value){.kind = VALUE_BYTES, .bytes = &byte, .size = 1},
                                spelling);
    }
    if (part->letter == 'r' && value_has_bytes(value))
        return script_write_buffer(out, value, part->buffer_style);
    write_string(out, value, part->letter == 's' ? part->precision : -1, spelling);
}

static void write_formatted(struct text *out, const char *format, const struct value *value,
                            struct spelling spelling)
{
    struct format_part part;
    struct error error;
    for (; format_next(&format, &part, &error); value = value->next) {
        write_literal(out, &part);
        if (!part.letter || !value)
            return;
        size_t start = out->length;
        write_conversion(out, &part, value, spelling);
        pad(out, start, &part);
    }
}

void printing_write(struct text *out, const struct event *event, bool escapes)
{
    struct spelling spelling = {escapes, event->is_go};
    if (event->kind == EVENT_PRINTF)
        return write_formatted(out, event->format, event->values, spelling);
    if (event->kind == EVENT_TIME)
        return text_add(out, event->format);
    if (event->kind == EVENT_PRINT)
        script_write_value(out, event->values, spelling);
    for (const struct value *word = event->values; word && event->kind == EVENT_JOIN; word = word->next) {
        write_string(out, word, -1, spelling);
        text_add(out, word->next ? event->format : "");
    }
    text_char(out, '\n');
}
