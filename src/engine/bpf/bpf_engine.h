/* The engine that runs plans in the kernel, on uprobes. */
#pragma once

#include "engine/bpf/links.h"
#include "engine/engine.h"

struct engine *bpf_engine_new(void);
/* Attaches a program at each of the module's sites, with the site's code address as its cookie. */
bool bpf_attach_sites(struct links *links, int program, const struct plan_module *module, pid_t pid,
                      struct error *error);
