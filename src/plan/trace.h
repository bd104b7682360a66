/* The plan for tracing calls. */
#pragma once

#include "plan/hooks.h"

/* Adds the sites, code and actions that trace these functions of the module. */
void plan_trace(struct plan *plan, struct plan_module *module, const struct function_list *functions,
                const struct hook_options *options);
