#include "view/host_value.h"

#include "base/escape.h"

static struct value *value_of(struct arena *arena, const struct setting *setting)
{
    struct value *value = arena_new(arena, struct value);
    value->name = setting->name;
    if (setting->is_number) {
        value->kind = *setting->text == '-' ? VALUE_SIGNED : VALUE_UNSIGNED;
        value->number = strtoull(setting->text, NULL, 10);
    } else if (setting->text) {
        value->bytes = (const uint8_t *)setting->text;
        value->size = strlen(setting->text);
        value->kind = utf8_valid(value->bytes, value->size) ? VALUE_STRING : VALUE_BYTES;
    } else {
        value->kind = VALUE_STRUCT;
        struct value **end = &value->first;
        for (const struct setting *part = setting->first; part; part = part->next) {
            *end = value_of(arena, part);
            end = &(*end)->next;
        }
    }
    return value;
}

const struct value *host_value(struct arena *arena, const struct host *host)
{
    return value_of(arena, host_describe(arena, host));
}
