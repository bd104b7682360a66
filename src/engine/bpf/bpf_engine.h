/* The engine that runs plans in the kernel. */
#pragma once

#include "engine/engine.h"

struct engine *bpf_engine_new(void);
