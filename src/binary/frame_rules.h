/* How to get from a frame to its caller's, at each address of a file: from Go's tables, or else .eh_frame, or
 * else .debug_frame.
 */
#pragma once

#include "base/arena.h"
#include "binary/debug_sections.h"
#include "binary/go_tables.h"

#include <elfutils/libdw.h>

struct frame_expression {
    const Dwarf_Op *operations;
    size_t count;
};

struct saved_register {
    struct frame_expression expression;
    uint8_t reg;   /* REG_IP for the return address */
    bool is_value; /* the expression gives the value, not where it is */
};

enum frame_kind {
    FRAME_DESCRIBED,
    FRAME_SIGNAL,    /* described, but its caller was interrupted and made no call */
    FRAME_GUESSED,   /* not described: the rule assumes frame pointers */
    FRAME_OUTERMOST, /* there is no caller */
    FRAME_SWITCHED,  /* the caller is on another stack */
};

/* A register that is not listed keeps its value, except that the stack pointer becomes the CFA. */
struct frame_rule {
    enum frame_kind kind;
    struct frame_expression cfa;
    const struct saved_register *saved;
    size_t saved_count;
    bool links_frame; /* the frame pointer is known to point at this frame's record */
    bool may_switch;  /* its function moves to another stack, and may have done so by now */
};

/* Zero it, and set `image`. */
struct frame_rules {
    const struct image *image;
    Dwarf_CFI *eh_frame, *debug_frame;
    bool go_tried, eh_frame_tried, debug_frame_tried;
    struct go_tables go;
    struct debug_sections sections;
    Dwarf *dwarf;
    struct table by_address;
    struct arena arena;
};

void frame_rules_free(struct frame_rules *rules);
/* The rule just before the instruction that includes `address` runs. `in_call` says that it is a call in
 * progress, of which `address` is the last byte. Never NULL; valid until the next look-up. */
const struct frame_rule *frame_rules_at(struct frame_rules *rules, uint64_t address, bool in_call);
/* For code that is in no file. */
const struct frame_rule *frame_rule_by_pointer(void);
