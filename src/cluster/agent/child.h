/* Another run of this same binary, which cannot outlive the caller. */
#pragma once

#include "base/error.h"

#include <sys/types.h>

/* `words` follow the program's name. It runs in `folder`, unless that is negative, and has no input. Negative
 * on failure. */
pid_t child_start(char *const *words, int folder, struct error *error);
