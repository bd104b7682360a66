/* What it costs to reach a BPF program, in nanoseconds for each kind of trap. */
#pragma once

#include "engine/bpf/links.h"
#include "engine/bpf/shared.h"

void trap_costs_assume(uint32_t costs[TRAP_LIMIT]);
/* Times probes on glim's own code, or leaves the costs alone if it cannot. It then releases `links`. */
void trap_costs_measure(struct links *links, uint32_t costs[TRAP_LIMIT]);
