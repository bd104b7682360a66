/* Values as a script prints them: strings without quotes, tuples in brackets, stacks a frame to a line. */
#pragma once

#include "base/text.h"
#include "event/event.h"

struct spelling {
    bool escapes; /* control characters from the target, as a terminal needs */
    bool is_go;
};

void script_write_value(struct text *out, const struct value *value, struct spelling spelling);
/* The parts of a map's key, without brackets. */
void script_write_key(struct text *out, const struct value *key, const char *separator,
                      struct spelling spelling);
/* A string's or a buffer's own bytes, and a mark if there were more. */
void script_write_raw(struct text *out, const struct value *value, struct spelling spelling);
/* A string or a buffer with hexadecimal for what is not printable; `style` is a format's `buffer_style`. */
void script_write_buffer(struct text *out, const struct value *value, char style);

static inline bool value_has_bytes(const struct value *value)
{
    return value->kind == VALUE_STRING || value->kind == VALUE_BYTES;
}
