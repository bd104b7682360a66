#include "event/value.h"

static bool has_bytes(const struct value *value)
{
    return value->kind == VALUE_STRING || value->kind == VALUE_BYTES;
}

static bool has_label(const struct value *value)
{
    return value->kind == VALUE_DIGITS || value->kind == VALUE_NAME || value->kind == VALUE_TYPED;
}

static bool has_parts(const struct value *value)
{
    return value->kind >= VALUE_STRUCT && value->kind != VALUE_ABSENT;
}

void values_identify(struct text *out, const struct value *first)
{
    for (const struct value *value = first; value; value = value->next) {
        text_char(out, (char)('A' + value->kind));
        if (has_label(value))
            text_add(out, value->label);
        if (has_bytes(value))
            text_hex(out, value->bytes, value->size);
        else if (has_parts(value))
            values_identify(out, value->first);
        else if (!has_label(value))
            text_unsigned(out, value->kind == VALUE_ABSENT ? value->absence : value->number);
        text_char(out, value->cut ? '+' : ';');
    }
}

struct value *values_copy(struct arena *arena, const struct value *first)
{
    struct value *copies = NULL, **end = &copies;
    for (const struct value *value = first; value; value = value->next) {
        struct value *copy = *end = arena_copy(arena, value, sizeof *value);
        end = &copy->next;
        if (value->name)
            copy->name = arena_string(arena, value->name, strlen(value->name));
        if (has_label(value))
            copy->label = arena_string(arena, value->label, strlen(value->label));
        if (has_bytes(value))
            copy->bytes = (const uint8_t *)arena_string(arena, (const char *)value->bytes, value->size);
        else if (has_parts(value))
            copy->first = values_copy(arena, value->first);
    }
    return copies;
}

struct value *value_copy(struct arena *arena, const struct value *value)
{
    struct value alone = *value;
    alone.next = NULL;
    alone.name = NULL;
    return values_copy(arena, &alone);
}
