/* `agent shell`: the agent's own tools, at a container's root. */
#pragma once

#include "base/error.h"

/* Becomes the command, or a shell if that is NULL. Returns, with an exit status, only if it cannot. */
int shell_enter(const char *container, char *const *command, struct error *error);
