/* The configuration of this machine, which a saved run starts with. */
#pragma once

#include "base/arena.h"

#include <stdint.h>

struct host {
    const char *name, *kernel, *architecture, *cpu;
    uint64_t cpus, memory;
};

void host_describe(struct arena *arena, struct host *host);
