/* Numbers, truth values and enumerators from their bytes. */
#pragma once

#include "binary/type.h"
#include "event/value.h"

void scalar_decode(struct arena *arena, const struct type *type, const uint8_t *bytes, struct value *out);
void scalar_decode_bit_field(const struct member *member, const uint8_t *bytes, struct value *out);
void scalar_decode_float(struct arena *arena, const uint8_t *bytes, size_t size, bool extended,
                         struct value *out);
