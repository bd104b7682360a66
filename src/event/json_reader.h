/* From JSON to values: the inverse of value_write_json, with every digit and every key kept. */
#pragma once

#include "base/arena.h"
#include "event/value.h"

/* `text` needs a NUL after its `length`. It is changed, and the result points into it. NULL unless it is one
 * whole value. */
struct value *json_read(struct arena *arena, char *text, size_t length);

/* A member of a struct, which may be NULL. These give NULL, "", 0 or false if it is absent or of another
 * type. */
const struct value *member(const struct value *object, const char *key);
const char *member_text(const struct value *object, const char *key);
uint64_t member_number(const struct value *object, const char *key);
bool member_is_true(const struct value *object, const char *key);
/* The first part of a list or a struct. */
const struct value *member_parts(const struct value *object, const char *key);
double member_real(const struct value *object, const char *key, double otherwise);
