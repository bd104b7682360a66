/* An engine runs a plan in target processes, and yields the records that it makes. */
#pragma once

#include "plan/plan.h"

#include <sys/types.h>

struct engine {
    const struct engine_operations *operations;
    int wake_fd; /* readable when records pile up. Fewer wait until someone asks. */
};

struct record_reader {
    /* Returns false to be given no more for now. */
    bool (*consume)(void *context, const uint8_t *record, size_t size);
    void *context;
};

struct engine_operations {
    /* Whether a function's return address can safely be replaced. It may be asked before `load`. */
    bool (*fast_return_works)(struct engine *engine);
    bool (*load)(struct engine *engine, const struct plan *plan, struct error *error);
    /* Places a module's probes in one process. They record nothing until `set_recording`. */
    bool (*attach)(struct engine *engine, const struct plan_module *module, pid_t pid, struct error *error);
    void (*set_recording)(struct engine *engine, bool on);
    /* Removes every probe. When it returns, no record is still being made. */
    void (*detach)(struct engine *engine);
    /* True if it left none waiting. */
    bool (*read)(struct engine *engine, struct record_reader reader);
    uint64_t (*lost)(const struct engine *engine);
    void (*close)(struct engine *engine);
};
