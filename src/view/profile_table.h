/* A profile for a terminal: the functions with the largest shares. */
#pragma once

#include "base/text.h"
#include "event/stack_tree.h"

enum {
    USUAL_TOP = 25
};

/* Whole lines, at most `top` of them for functions; USUAL_TOP if that is 0. `in_nanoseconds` says that the
 * amounts are time off the CPU, and adds the places that waited longest. */
void profile_table_write(struct text *out, const struct stack_tree *tree, bool in_nanoseconds, uint32_t top);
