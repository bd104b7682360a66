#include "view/script_values.h"

#include "base/escape.h"
#include "base/memory.h"
#include "view/values.h"

enum {
    KEY_FRAME_INDENT = 4,
    VALUE_FRAME_INDENT = 8
};

static void write_escaped(struct text *out, const uint8_t *bytes, size_t size)
{
    CLEANUP(text_free) struct text copy = {0};
    for (size_t i = 0; i < size; i++) {
        if (bytes[i])
            text_char(&copy, (char)bytes[i]);
        else
            text_add(&copy, "\\x00");
    }
    escape_plain(out, text_string(&copy));
}

void script_write_raw(struct text *out, const struct value *value, struct spelling spelling)
{
    if (spelling.escapes)
        write_escaped(out, value->bytes, value->size);
    else
        text_append(out, value->bytes, value->size);
    text_add(out, value->cut ? "…" : "");
}

void script_write_buffer(struct text *out, const struct value *value, char style)
{
    for (size_t i = 0; i < value->size; i++) {
        uint8_t byte = value->bytes[i];
        if (!style && byte >= ' ' && byte < 0x7f) {
            text_char(out, (char)byte);
            continue;
        }
        text_add(out, style != 'h' ? "\\x" : i ? " " : "");
        text_hex(out, &byte, 1);
    }
    text_add(out, value->cut ? "…" : "");
}

static void write_stack(struct text *out, const struct value *stack, int indent, struct spelling spelling)
{
    if (stack->first)
        text_char(out, '\n');
    for (const struct value *frame = stack->first; frame; frame = frame->next) {
        text_format(out, "%*s", indent, "");
        script_write_value(out, frame, spelling);
        text_char(out, '\n');
    }
}

void script_write_value(struct text *out, const struct value *value, struct spelling spelling)
{
    switch (value->kind) {
    case VALUE_STRING:
        return script_write_raw(out, value, spelling);
    case VALUE_BYTES:
        return script_write_buffer(out, value, 0);
    case VALUE_NAME:
        return spelling.escapes ? escape_plain(out, value->label) : text_add(out, value->label);
    case VALUE_STACK:
        return write_stack(out, value, VALUE_FRAME_INDENT, spelling);
    case VALUE_TUPLE:
        text_char(out, '(');
        for (const struct value *part = value->first; part; part = part->next) {
            script_write_value(out, part, spelling);
            text_add(out, part->next ? ", " : "");
        }
        return text_char(out, ')');
    default:
        return value_write_text(out, value, spelling.is_go ? "nil" : "NULL");
    }
}

void script_write_key(struct text *out, const struct value *key, const char *separator,
                      struct spelling spelling)
{
    for (const struct value *part = key; part; part = part->next) {
        if (part->kind == VALUE_STACK)
            write_stack(out, part, KEY_FRAME_INDENT, spelling);
        else
            script_write_value(out, part, spelling);
        text_add(out, part->next ? separator : "");
    }
}
