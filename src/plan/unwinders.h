/* The places where a program abandons frames, so that their calls end at once and for the right reason.
 * Frames abandoned in any other way are noticed at their thread's next event. */
#pragma once

#include "plan/hooks.h"

void unwinders_add_hooks(struct module *module, struct hook_list *hooks);
