/* `agent serve`: the DaemonSet's own process. It keeps the container alive, and tidy. */
#pragma once

#include "base/error.h"

#include <stddef.h>
#include <stdint.h>

/* Records the pods that fit the patterns until `expiry`. Returns after a signal. */
bool server_run(const char *const *patterns, size_t pattern_count, uint64_t expiry, struct error *error);
