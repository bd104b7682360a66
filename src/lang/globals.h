/* Global variables and named constants. */
#pragma once

#include "lang/module.h"

/* Finds one by its name or, in Go, a unique suffix. Among C's statics of one name, that in the unit of
 * `near`, which may be NULL, wins. NULL if there is none; *ambiguous then says whether that is because there
 * are several. */
const struct variable *globals_find(struct module *module, const char *name, const struct function *near,
                                    bool *ambiguous);
/* Offers the names of them all. */
struct suggestions;
void globals_suggest(struct module *module, struct suggestions *suggestions);
