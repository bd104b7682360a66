/* The bytecode that sets VM_OWNER and VM_FRAME, which together name a call.
 *
 * A goroutine changes threads and its stack moves, so in Go the owner is the goroutine and the frame is the
 * distance from the top of its stack, a negative number. Elsewhere they are the thread and the address. */
#pragma once

#include "plan/hooks.h"

/* `stack` is the stack pointer as it was at the call's entry, or NULL if only the owner is wanted. */
void frames_identify(struct code *code, const struct module *module, const struct function *function,
                     bool goroutine_in_register, const struct operand *stack);
/* For a hook that abandons frames: sets the frame below which they all end, or goes to `skip`. */
void frames_identify_survivor(struct code *code, const struct module *module, const struct hook *hook,
                              struct label *skip);
