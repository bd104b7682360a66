/* The types that a script can name in casts and sizeof. */
#pragma once

#include "binary/type.h"
#include "script/syntax.h"

enum {
    STRUCT_COUNT_LIMIT = 256, /* in one script; it also bounds how deep they can lie in each other */
    FIELD_DIMENSION_LIMIT = 4,
};

struct field_definition {
    const char *name; /* NULL for an anonymous struct or union, and for padding bits */
    const struct node *type;
    uint64_t dimensions[FIELD_DIMENSION_LIMIT]; /* outermost first */
    unsigned dimension_count;
    bool is_bit_field;
    uint64_t bits;
    const struct field_definition *next;
};

/* A struct, union or enum that a script defines. */
struct struct_definition {
    const char *name; /* with its keyword: "struct point" */
    struct span span;
    bool packed;
    const struct field_definition *fields;
    const struct struct_definition *next;
};

/* Whether `name` is one of the integer types that need no definition, such as "uint8" or "size_t". */
bool is_integer_type_name(const char *name);

struct type_scope {
    struct types *types; /* where new types are added; it has no debug data */
    const struct struct_definition *structs;
    /* Any other type, named as in C: "struct file", "pid_t". NULL if there is none. */
    struct type *(*find)(void *context, const char *name);
    void *context;
    struct table made; /* the caller frees it */
};

/* Integer types under bpftrace's and C's names come first, then the script's own structs, then `find`.
 * Pointers are TYPE_POINTER with `target` set, or TYPE_ADDRESS for void. NULL on failure. */
struct type *type_scope_resolve(struct type_scope *scope, const struct node *type, struct error *error);
