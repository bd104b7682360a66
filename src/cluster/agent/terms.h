/* When an agent works: for a plugin of its own version, and until the time in GLIM_EXPIRES. */
#pragma once

#include "base/error.h"

#include <stdint.h>

#define NEVER UINT64_MAX

/* `version` is the plugin's, or NULL if none was given. */
bool terms_accept_version(const char *version, struct error *error);
/* Sets *expiry to a time on the wall clock, or NEVER. */
bool terms_read_expiry(uint64_t *expiry, struct error *error);
/* Fails, with the fix, once that time has come. */
bool terms_hold(uint64_t expiry, struct error *error);
/* A descriptor that is readable from then on, however the clock is set meanwhile. Negative on failure. */
int terms_timer(uint64_t expiry, struct error *error);
