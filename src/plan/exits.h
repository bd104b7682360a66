/* Every instruction at which a call can end, without touching its return address. */
#pragma once

#include "plan/hooks.h"

/* Lists the function, its cold fragment, and all that they reach by direct jumps. */
void exits_find_bodies(struct module *module, struct arena *arena, struct callee *callee);
/* False, adding nothing, if an exit cannot be probed. */
bool exits_add_hooks(struct module *module, struct watched *watched, struct hook_list *hooks);
