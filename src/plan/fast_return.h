/* The proof that a function can have its return address replaced.
 *
 * The kernel's own return probe is far cheaper than a probe on a return instruction, but while the call runs
 * its return address is false. That harms any code that reads it or leaves the frame by another way. */
#pragma once

#include "lang/module.h"

/* NULL if all the code that a call can run is known and indifferent to that. Otherwise, why not. */
const char *fast_return_objection(struct module *module, const struct function *function);
