/* Placing a plan's probes on tracepoints, the kernel's functions and perf events. */
#pragma once

#include "engine/bpf/instances.h"
#include "engine/bpf/links.h"
#include "plan/plan.h"

struct loaded_instance {
    struct instance instance;
    int program; /* or minus the errno value with which it was refused */
};

struct kernel_probes {
    const struct bpf_object *object;
    const struct plan *plan;
    VEC(struct loaded_instance) loaded; /* kept, so that probes are quick to put back */
};

struct refusal_sink {
    void (*refused)(void *context, const struct kernel_site *site, const char *why);
    void *context;
};

/* Fails only for a reason that would stop every site alike. */
bool kernel_probes_attach(struct kernel_probes *probes, struct links *links, uint32_t group,
                          struct refusal_sink sink, struct error *error);
void kernel_probes_free(struct kernel_probes *probes);

/* Whether the kernel offers this kind, found without attaching anything. If not, the error says why. */
bool kernel_probes_offered(enum kernel_probe kind, struct error *error);
