#include "base/text.h"

#include "base/memory.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

void text_grow(struct text *text, size_t more)
{
    text->capacity = MAX(text->capacity * 2, text->length + more + 64);
    text->bytes = reallocate(text->bytes, text->capacity, 1);
}

void text_unsigned(struct text *text, uint64_t number)
{
    size_t digits = 1;
    for (uint64_t rest = number; rest >= 10; rest /= 10)
        digits++;
    char *end = text_room(text, digits) + digits;
    text->length += digits;
    for (; digits--; number /= 10)
        *--end = (char)('0' + number % 10);
}

void text_signed(struct text *text, int64_t number)
{
    if (number < 0)
        text_char(text, '-');
    text_unsigned(text, number < 0 ? -(uint64_t)number : (uint64_t)number);
}

void text_hex(struct text *text, const uint8_t *bytes, size_t length)
{
    static const char digits[] = "0123456789abcdef";
    for (size_t i = 0; i < length; i++) {
        text_char(text, digits[bytes[i] >> 4]);
        text_char(text, digits[bytes[i] & 15]);
    }
}

void text_format(struct text *text, const char *format, ...)
{
    for (size_t room = 64;;) {
        va_list arguments;
        va_start(arguments, format);
        int length = vsnprintf(text_room(text, room), room + 1, format, arguments);
        va_end(arguments);
        if (length < 0)
            return;
        if ((size_t)length <= room) {
            text->length += (size_t)length;
            return;
        }
        room = (size_t)length;
    }
}

const char *text_string(struct text *text)
{
    *text_room(text, 1) = '\0';
    return text->bytes;
}

void text_free(struct text *text)
{
    free(text->bytes);
    *text = (struct text){0};
}
