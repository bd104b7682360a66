#pragma once

#include "event/answer.h"

/* The answer in a `map` or `snapshot` record. It points into the record. NULL if its kind is not known, or it
 * is malformed. */
struct answer *saved_map_read(struct arena *arena, const struct value *record);
