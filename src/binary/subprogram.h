/* What DWARF declares of one compiled function. */
#pragma once

#include "binary/type.h"

struct parameter {
    const char *name; /* may be NULL */
    struct type *type;
    Dwarf_Die declaration; /* the entry whose DW_AT_type is the type */
    Dwarf_Die instance;    /* the entry with this function's locations, if `has_instance` */
    bool has_instance;
};

struct parameters {
    VEC_FIELDS(struct parameter);
};

struct subprogram {
    Dwarf_Die die;
    int language; /* a DW_LANG_ code */
    const char *producer;
    struct parameters arguments, results;
    bool variadic;
};

/* False if DWARF does not describe a function at this address. */
bool subprogram_read(struct types *types, uint64_t address, struct subprogram *out);
void subprogram_free(struct subprogram *subprogram);

/* Whether the code at `address` is that of a function defined as `name`, and not merely aliased so. */
bool subprogram_is_defined(struct debug *debug, uint64_t address, const char *name);
/* DWARF gives shared code to one of its functions. This takes names and types from the one called `name`. */
void subprogram_redeclare(struct types *types, struct subprogram *subprogram, const char *name);
