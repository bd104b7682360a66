/* The plan for tracing calls. */
#pragma once

#include "plan/sites.h"

/* Records every call, with all its arguments and results. */
const struct site_handler *trace_handler(void);
/* At an entry: puts the signature's context, if it has one, in VM_SAVED. */
void trace_find_context(struct place *place);

/* Adds the sites, code and actions that trace these functions of the module. */
void plan_trace(struct plan *plan, struct plan_module *module, const struct function_list *functions,
                const struct hook_options *options);
