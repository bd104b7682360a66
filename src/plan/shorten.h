/* Large values, read without the parts that the capture limits would cut anyway. A struct with a 64 KB buffer
 * then costs a few small reads, and the fields after the buffer still show. */
#pragma once

#include "plan/plan.h"

struct range {
    uint64_t offset, size;
};

struct ranges {
    VEC_FIELDS(struct range);
};

/* Lists the ranges of a value to read, and gives the type of those bytes, each range padded to whole words.
 */
struct type *shorten(const struct plan *plan, struct types *types, struct type *type, struct ranges *ranges);
/* How many elements of a sequence of this type are shown. */
uint32_t elements_shown(const struct plan *plan, const struct type *element);
