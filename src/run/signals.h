/* The signals that end a run, as a descriptor to wait on. */
#pragma once

#include "base/error.h"

/* Negative on failure. */
int signals_catch(struct error *error);
/* Whether any has come since the last call. */
bool signals_take(int signals);
