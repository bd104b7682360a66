/* `agent serve`: the DaemonSet's own process. It keeps the container alive, and tidy. */
#pragma once

#include "base/error.h"

#include <stdint.h>

/* Returns after a signal. */
bool server_run(uint64_t expiry, struct error *error);
