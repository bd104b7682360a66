#pragma once

#include "event/value.h"
#include "target/host.h"

/* Reads the configuration now. The struct is what `host` is in a saved run. */
const struct value *host_value(struct arena *arena, const struct host *host);
