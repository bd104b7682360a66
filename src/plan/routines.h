/* The bytecode that captures what values point to. Each type gets one routine, whatever the depth at which it
 * is met, so the code grows with the number of types and not with the number of paths through them. */
#pragma once

#include "plan/plan.h"

struct routines {
    struct plan *plan;
    struct plan_module *module;
    struct table by_key;
    struct table ranges; /* id of a large type -> struct range_list */
    VEC(struct routine *) unwritten;
    struct label cases; /* the table of Go's run-time types */
    VEC(uint32_t) dispatches;
};

/* Emits code that captures what the value at base + `offset` points to. It uses the first two temporaries. */
void routines_capture(struct routines *routines, struct type *type, uint32_t offset);
/* The same for a value of this type that the word at base + `offset` points to, at no cost in depth. */
void routines_fetch(struct routines *routines, struct type *type, uint32_t offset);
/* The same for a value at base + `offset` whose run-time type is in the register. If that type is described,
 * goes on at `known`. */
void routines_capture_generic(struct routines *routines, uint8_t type_register, const struct type *shape,
                              uint32_t offset, struct label *known);
/* Where the routine for a type will be, or NULL if it needs none. */
struct label *routines_label(struct routines *routines, struct type *type);
/* For code that is thrown away. */
void routines_free(struct routines *routines);
/* Writes the routines that the code so far needs, and frees `routines`. */
void routines_finish(struct routines *routines);
