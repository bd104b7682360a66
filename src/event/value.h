/* A captured value, in a form that any view can show. */
#pragma once

#include "base/text.h"
#include "binary/location.h"

enum value_kind {
    VALUE_NULL,
    VALUE_BOOL,
    VALUE_SIGNED,
    VALUE_UNSIGNED,
    VALUE_FLOAT,
    VALUE_DIGITS, /* a number too wide for the kinds above, in `label` */
    VALUE_NAME,   /* an enumerator or a symbol, in `label` */
    VALUE_ADDRESS,
    VALUE_STRING, /* valid UTF-8 */
    VALUE_BYTES,
    VALUE_STRUCT,
    VALUE_LIST,
    VALUE_MAP,   /* its parts are keys and values in turn */
    VALUE_TYPED, /* its one part has the type named by `label` */
    VALUE_ABSENT,
    VALUE_TUPLE,
    VALUE_STACK, /* its parts are VALUE_NAME frames, innermost first: "main+16" */
};

struct value {
    uint8_t kind;
    uint8_t pointers; /* followed to get here */
    bool cut;         /* there is more than this */
    bool length_known;
    bool is_message; /* a string that stands for an error */
    bool single;     /* a 32-bit float */
    bool is_variant; /* a name, a typed value or a null that stands for a variant of an enum or an optional */
    bool has_fields; /* a variant whose part holds its own fields, not one payload */
    bool is_character; /* a string of one */
    bool in_kernel;    /* a stack of the kernel */
    const char *name;  /* of a field or argument */
    struct value *next;
    union {
        uint64_t number;
        double real;
        enum absence absence;
        struct {
            const uint8_t *bytes;
            size_t size;
        };
        struct {
            struct value *first;
            const char *label;
        };
    };
    uint64_t length;                 /* of the whole, if cut and `length_known` */
    const struct type *dynamic_type; /* of VALUE_TYPED, if it is described */
};

/* Appends text, without NULs, that is the same for two lists only if they show the same. */
void values_identify(struct text *out, const struct value *first);
/* A string's copy has a NUL after it. */
struct value *values_copy(struct arena *arena, const struct value *first);

/* Without its name, or those that follow it. */
struct value *value_copy(struct arena *arena, const struct value *value);

static inline bool value_is_integer(const struct value *value)
{
    return value->kind == VALUE_SIGNED || value->kind == VALUE_UNSIGNED;
}

static inline bool value_is_number(const struct value *value)
{
    return value_is_integer(value) || value->kind == VALUE_FLOAT;
}

static inline double value_as_real(const struct value *number)
{
    return number->kind == VALUE_FLOAT    ? number->real
           : number->kind == VALUE_SIGNED ? (double)(int64_t)number->number
                                          : (double)number->number;
}

/* NULL unless `value` is a struct with this field. */
static inline const struct value *value_field(const struct value *value, const char *name, size_t name_length)
{
    for (const struct value *field = value->kind == VALUE_STRUCT ? value->first : NULL; field;
         field = field->next)
        if (__builtin_strncmp(field->name, name, name_length) == 0 && !field->name[name_length])
            return field;
    return NULL;
}
