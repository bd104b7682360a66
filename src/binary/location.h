/* Where a value is: pieces, each computed by a term over registers and memory. */
#pragma once

#include "binary/line_table.h"

/* Why a value, or a part of one, cannot be shown. */
enum absence {
    PRESENT,
    OPTIMIZED_OUT,
    IN_FLOAT_REGISTER,
    UNREADABLE,
    NO_DEBUG_INFO,
    TOO_LARGE, /* beyond what one event can hold */
    /* Of a performance counter: */
    NOT_SUPPORTED,
    NOT_PERMITTED,
    NOT_COUNTED, /* others had the hardware all the time */
    ABSENCES
};

const char *absence_name(enum absence absence);

/* The value of every term has its `addend` added. */
enum term_kind {
    TERM_CONSTANT,
    TERM_REGISTER,
    TERM_CFA,       /* the stack pointer before the call */
    TERM_LOAD_BIAS, /* so the addend is a link-time address */
    TERM_THREAD,    /* the thread pointer */
    TERM_SAVED,     /* the word that the call's entry saved for its return */
    TERM_MACHINE,   /* one of the machine's own registers */
    TERM_LOAD,      /* `size` bytes at `left` */
    TERM_ENTRY, /* what `reg` held at the entry of the call whose CFA is `left`; see plan/entry_values.h */
    TERM_OPERATION, /* `left` and `right` under `operation`, a DW_OP_ code */
};

/* Of the comparisons only DW_OP_eq is used. DW_OP_div is signed and DW_OP_mod is not. Besides, there are: */
enum {
    OPERATION_BELOW = DW_OP_lo_user,
    OPERATION_DIVIDE_UNSIGNED,
};

struct term {
    uint8_t kind, reg, size, operation;
    uint8_t height; /* of the tree below */
    uint8_t weight; /* the loads and operations in it, if it was built by binary/term.h */
    int64_t addend;
    const struct term *left, *right;
};

/* No term is higher or heavier than this. */
enum {
    TERM_HEIGHT_LIMIT = 24,
    TERM_WEIGHT_LIMIT = 128,
};

struct piece {
    uint64_t offset, size; /* within the value */
    struct term term;
    bool in_memory; /* the term is the piece's address, not its bytes */
    uint8_t absence;
    uint16_t float_at; /* IN_FLOAT_REGISTER: 1 + its offset among the float registers, or 0 if not known */
};

/* In ascending order. Bytes that no piece covers are padding. */
struct location {
    struct piece *pieces;
    size_t count;
};

struct piece_list {
    VEC_FIELDS(struct piece);
};

static inline struct piece piece_in_float_register(uint64_t offset, uint64_t size, unsigned number,
                                                   unsigned byte)
{
    return (struct piece){.offset = offset,
                          .size = size,
                          .absence = IN_FLOAT_REGISTER,
                          .float_at = (uint16_t)(1 + number * FLOAT_REGISTER_SIZE + byte)};
}

/* Empties `pieces` into the arena. */
struct location location_from(struct arena *arena, struct piece_list *pieces);
struct location location_absent(struct arena *arena, uint64_t size, enum absence absence);
struct location location_in_memory(struct arena *arena, uint64_t size, struct term address);
/* The reason for the first piece that is absent, or PRESENT. */
enum absence location_absence(const struct location *location);

static inline struct term term_register(uint8_t reg, int64_t addend)
{
    return (struct term){.kind = TERM_REGISTER, .reg = reg, .addend = addend};
}

static inline struct term term_cfa(int64_t addend)
{
    return (struct term){.kind = TERM_CFA, .addend = addend};
}

/* The place in a function from which variables are looked at. */
struct viewpoint {
    struct debug *debug;
    struct arena *arena;
    struct moment moment;
    bool at_entry;       /* no instruction of the function has run */
    uint32_t remembered; /* otherwise, the set of registers for which there can be a TERM_ENTRY */
    const struct term *cfa, *frame_base; /* NULL if not known */
};

/* Sets `cfa`, if it is not set, in terms of registers, and `frame_base` for the viewpoint's address in
 * `function`. */
void viewpoint_find_frame(struct viewpoint *from, Dwarf_Die *function);

/* What DWARF says of a variable at a viewpoint. */
struct sighting {
    struct location location;
    bool listed;              /* from a list by address */
    bool fleeting;            /* a later statement at the same address has it elsewhere */
    bool is_last_seen;        /* a later statement there has it nowhere */
    uint64_t start;           /* the address from which a listed one holds */
    uint64_t stated_size;     /* of its pieces together, or 0 if it is not in pieces */
    bool is_implicit_pointer; /* it has no value, but would point to `target` */
    Dwarf_Die target;
};

/* False if DWARF gives the variable no location there. */
bool location_at(const struct viewpoint *from, Dwarf_Die *variable, uint64_t size, struct sighting *out);

/* What DWARF says of a variable as its function starts. */
struct first_location {
    struct location location;
    bool listed;    /* from a list by address. One that is not holds only after the prologue. */
    uint64_t start; /* the address from which a listed one holds */
};

/* False if DWARF gives the variable no location near `entry`. */
bool location_first(struct debug *debug, struct arena *arena, Dwarf_Die *variable, Dwarf_Die *function,
                    uint64_t entry, uint64_t size, struct first_location *out);
