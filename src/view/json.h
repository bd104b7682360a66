/* Writing the members of a JSON object, each after a comma. */
#pragma once

#include "base/escape.h"

static inline void json_key(struct text *out, const char *key)
{
    text_add(out, ",\"");
    text_add(out, key);
    text_add(out, "\":");
}

static inline void json_number(struct text *out, const char *key, uint64_t number)
{
    json_key(out, key);
    text_unsigned(out, number);
}

static inline void json_string(struct text *out, const char *key, const char *string)
{
    json_key(out, key);
    escape_json_string(out, string);
}

static inline void json_begin_record(struct text *out, const char *event)
{
    text_add(out, "{\"event\":\"");
    text_add(out, event);
    text_char(out, '"');
}

static inline void json_end_record(struct text *out)
{
    text_add(out, "}\n");
}
