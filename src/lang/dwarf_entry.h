/* Arguments located by DWARF alone, for functions that need not follow a calling convention.
 *
 * Much of what DWARF says holds only after the prologue: a stack slot that is not yet filled, or an offset
 * from a stack pointer that has not yet moved. The prologue is followed here to restate that as of the entry.
 */
#pragma once

#include "lang/module.h"

/* `exact_lists` says that the compiler's location lists hold at each address, within the prologue too. */
void dwarf_entry_locate(struct module *module, const struct function *function, struct subprogram *subprogram,
                        bool exact_lists, struct variables *arguments);
