/* Sizing the BPF object for a plan, and loading it. */
#pragma once

#include "engine/bpf/shared.h"
#include "plan/plan.h"

#include <bpf/libbpf.h>

/* The object owns the descriptors. */
struct loaded_machine {
    struct bpf_object *object;
    struct bpf_status *status;
    int uprobe_program;
    uint32_t ring_size;
    int ring, table, stash, counters, spending, admitted;
};

/* `multi` is how uprobes will be attached. Call machine_unload even if this fails. */
bool machine_load(struct loaded_machine *machine, const struct plan *plan, bool multi, struct error *error);
void machine_unload(struct loaded_machine *machine);
