/* Sampling a process from outside, with the native machine and no probe. */
#pragma once

#include "run/session.h"

/* `pc` is from plan_outside_sample. Without setup->sampling, it takes one sample. The engine is not used. */
bool outside_run(const struct session_setup *setup, uint32_t pc, struct error *error);
