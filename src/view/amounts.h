/* Measured amounts as people read them. */
#pragma once

#include "event/value.h"

enum amount_unit {
    UNIT_NONE,
    UNIT_NANOSECONDS,
    UNIT_BYTES,
    UNIT_SHARE,
};

/* By the end of its name: _ns, _bytes or _bytes_per_second. */
enum amount_unit unit_of_name(const char *name);
/* False unless the value is a finite number. */
bool amount_of(const struct value *value, double *amount);
/* Three digits or so: "1.25ms", "12.0MiB", "37.5%", "4812", "1.20M". */
void amount_write(struct text *out, double amount, enum amount_unit unit);
/* The characters of UTF-8. */
size_t column_width(const char *text);
/* Fills `width` columns, or with a negative one starts at their left. */
void column_write(struct text *out, const char *text, int width);
