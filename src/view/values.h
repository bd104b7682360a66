/* Values as text and as JSON. */
#pragma once

#include "base/text.h"
#include "event/value.h"

/* `null` is how the language spells a pointer to nothing. */
void value_write_text(struct text *out, const struct value *value, const char *null);
void value_write_json(struct text *out, const struct value *value);
/* A list of values, named or not, as an object or an array. */
void values_write_json(struct text *out, const struct value *first, bool named);
/* A share from 0 to 1, to six places. One below 1 is never rounded up to it. */
void share_write_json(struct text *out, double share);
