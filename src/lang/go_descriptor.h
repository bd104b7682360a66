/* The descriptors by which the Go runtime knows its types. DWARF omits the types that no variable has, but an
 * interface can hold any, so those are rebuilt from their descriptors. */
#pragma once

#include "base/text.h"
#include "lang/module.h"

/* Whether there is a descriptor for a type of this size at `address`, and how an interface holds its values.
 */
bool go_descriptor_check(const struct module *module, uint64_t address, uint64_t size, bool *direct);
/* Appends the name in the descriptor at `address`. False if there is no descriptor. */
bool go_descriptor_name(const struct module *module, uint64_t address, struct text *out);

/* The target of the pointer type with this name, or NULL. Only what it holds by value is read. */
struct type *go_descriptor_pointed_to(struct module *module, const char *pointer_name);
/* Adds to `types`, which maps descriptor addresses to types, all that the linker's list of types leads to. */
void go_descriptors_complete(struct module *module, struct table *types);
