/* Writing the fields of a Protocol Buffers message. */
#pragma once

#include "base/text.h"

enum {
    WIRE_VARINT = 0,
    WIRE_BYTES = 2,
};

static inline void protobuf_varint(struct text *out, uint64_t number)
{
    for (; number >= 0x80; number >>= 7)
        text_char(out, (char)(number | 0x80));
    text_char(out, (char)number);
}

/* Zero is the default, and is left out. */
static inline void protobuf_number(struct text *out, unsigned field, uint64_t number)
{
    if (!number)
        return;
    protobuf_varint(out, field << 3 | WIRE_VARINT);
    protobuf_varint(out, number);
}

/* A string, a message or packed numbers. It leaves `contents` empty, for the next. */
static inline void protobuf_nest(struct text *out, unsigned field, struct text *contents)
{
    protobuf_varint(out, field << 3 | WIRE_BYTES);
    protobuf_varint(out, contents->length);
    text_append(out, contents->bytes, contents->length);
    contents->length = 0;
}
