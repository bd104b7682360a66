/* From probe names and targets to a plan. */
#pragma once

#include "engine/engine.h"
#include "run/targets.h"

/* Every name has to be found in some target. What is found but cannot be traced is said on standard error. */
bool prepare_trace(struct plan *plan, struct targets *targets, const char *const *names, size_t count,
                   bool returns, struct engine *engine, struct error *error);
