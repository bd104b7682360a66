/* The types that a script can name in casts and sizeof. */
#pragma once

#include "binary/type.h"
#include "script/syntax.h"

struct type_scope {
    struct types *types; /* where new types are added; it has no debug data */
    const struct struct_definition *structs;
    /* Any other type, named as in C: "struct file", "pid_t". NULL if there is none. */
    struct type *(*find)(void *context, const char *name);
    void *context;
    struct table made; /* the caller frees it */
};

/* Integer types under bpftrace's and C's names come first, then the script's own structs, then `find`. Pointers are
 * TYPE_POINTER with `target` set, or TYPE_ADDRESS for void. NULL on failure. */
struct type *type_scope_resolve(struct type_scope *scope, const struct node *type, struct error *error);
