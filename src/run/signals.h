/* The signals that end a run, as a descriptor to wait on. */
#pragma once

#include "base/error.h"

/* Negative on failure. */
int signals_catch(struct error *error);
/* Whether any has come since the last call. */
bool signals_take(int signals);
/* Fails if one has come, so that a command is not started for a user who has changed their mind. */
bool signals_allow_launch(int signals, struct error *error);
