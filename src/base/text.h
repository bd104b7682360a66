/* A growable buffer of text. A zeroed one is empty and ready. */
#pragma once

#include "base/error.h"

#include <stddef.h>
#include <stdint.h>
#include <string.h>

struct text {
    char *bytes;
    size_t length, capacity;
};

void text_grow(struct text *text, size_t more);

/* Where the next `more` bytes go; the caller adds to `length` what it wrote. */
static inline char *text_room(struct text *text, size_t more)
{
    if (text->capacity - text->length <= more)
        text_grow(text, more);
    return text->bytes + text->length;
}

static inline void text_append(struct text *text, const void *bytes, size_t length)
{
    if (length)
        memcpy(text_room(text, length), bytes, length);
    text->length += length;
}

static inline void text_add(struct text *text, const char *string)
{
    text_append(text, string, strlen(string));
}

static inline void text_char(struct text *text, char character)
{
    *text_room(text, 1) = character;
    text->length++;
}

void text_unsigned(struct text *text, uint64_t number);
void text_signed(struct text *text, int64_t number);
/* Two digits for each byte. */
void text_hex(struct text *text, const uint8_t *bytes, size_t length);
PRINTF_LIKE(2) void text_format(struct text *text, const char *format, ...);
/* The contents with a NUL after them, valid until the next change. */
const char *text_string(struct text *text);
void text_free(struct text *text);
