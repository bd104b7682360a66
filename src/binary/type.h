/* Types as glim captures and shows them. What a type holds by value is read with it; what it points to is
 * read on request, so that only the part of a program's types that a question reaches is ever in memory. */
#pragma once

#include "binary/debug.h"

enum type_kind {
    TYPE_OPAQUE, /* void, or not described */
    TYPE_BOOL,
    TYPE_SIGNED,
    TYPE_UNSIGNED,
    TYPE_FLOAT,
    TYPE_COMPLEX,
    TYPE_ENUM,
    TYPE_ADDRESS, /* a pointer that is not followed */
    TYPE_POINTER,
    TYPE_C_STRING,
    TYPE_ARRAY,
    TYPE_STRUCT, /* or union */
    TYPE_STRING, /* a pointer and a length */
    TYPE_SLICE,  /* a pointer, a length and a capacity */
    TYPE_MAP,
    TYPE_INTERFACE,
};

/* How a sequence of this type is shown. */
enum type_text {
    TEXT_NONE,
    TEXT_CHARACTER,
    TEXT_BYTE,
};

/* A Go map keeps larger keys and values behind pointers. */
enum {
    GO_LARGEST_IN_MAP = 128
};

struct member {
    const char *name; /* NULL for an anonymous struct or union, or a base class */
    struct type *type;
    uint64_t offset;
    uint8_t first_bit, bits; /* of a bit field, from `offset` on */
};

struct enumerator {
    const char *name;
    uint64_t value;
};

struct type {
    const char *name; /* may be NULL */
    uint64_t size;
    uint64_t count; /* of elements, members or enumerators */
    union {
        struct member *members;
        struct enumerator *enumerators;
        void *target_entry;   /* the DWARF entry of a `target` that has not been read */
        struct type *group;   /* of a `rebuilt` map */
        uint64_t whole_count; /* of an array that was shortened to `count`; otherwise 0 */
    };
    struct type *target; /* an array's element; otherwise use type_target */
    uint32_t id;         /* from 1 */
    uint16_t alignment;
    uint8_t kind, text;
    bool indirect : 1;         /* showing it takes more than its own bytes */
    bool is_signed : 1;        /* of an enum */
    bool is_extended : 1;      /* an 80-bit float */
    bool is_vector : 1;        /* an array that lives in a vector register */
    bool open_ended : 1;       /* there is an unknown amount more than `size` */
    bool has_methods : 1;      /* an interface whose first word points to a method table, not to a type */
    bool direct : 1;           /* a Go interface holds the value itself, not a pointer to it */
    bool rebuilt : 1;          /* a Go map that DWARF does not describe: `target` is that of some other map */
    bool is_data_location : 1; /* see target/kernel.h */
    bool boxed_keys : 1, boxed_values : 1; /* a Go map holds pointers to them */
    bool being_read : 1;
};

struct types {
    struct debug *debug; /* NULL for the types of a script and of the kernel */
    /* Without debug data: reads the `target` of a pointer from its `target_entry`. */
    struct type *(*read_target)(void *context, void *entry);
    void *context;
    struct arena arena;
    VEC(struct type *) by_id;
    struct table by_entry;
    struct table definitions; /* hash of a struct's name -> its one definition */
    bool definitions_indexed;
    unsigned nesting;
};

void types_init(struct types *types, struct debug *debug);
void types_free(struct types *types);
/* NULL for an id that no type has. */
struct type *types_by_id(const struct types *types, uint32_t id);
/* Adds a copy of `model`, under a new id. */
struct type *types_add(struct types *types, const struct type *model);

/* None of these fails: what cannot be read is an opaque type. */
struct type *type_read(struct types *types, Dwarf_Die *named);
/* The type of a variable, member or function. */
struct type *type_of(struct types *types, Dwarf_Die *owner);
/* What a pointer points to, a slice's element, or the struct behind a map or an interface. */
struct type *type_target(struct types *types, struct type *type);

/* NULL if `type` is NULL, is not a struct, or has no such member. */
const struct member *type_member(const struct type *type, const char *name);
