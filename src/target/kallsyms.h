/* The kernel's symbols. A zeroed `struct kallsyms` is ready. */
#pragma once

#include "base/text.h"
#include "base/vec.h"

struct kallsym {
    uint64_t address; /* 0 where the kernel hides it from this user */
    const char *name;
    bool is_function; /* of the kernel or a module, not of a BPF program */
};

struct kallsyms {
    struct text text;
    VEC(struct kallsym) symbols; /* by address */
    bool loaded;
};

/* Reads /proc/kallsyms, the first time. Without it there are no symbols. */
void kallsyms_load(struct kallsyms *kallsyms);
/* Takes the symbols from a listing that is already in `text`. */
void kallsyms_parse(struct kallsyms *kallsyms);
void kallsyms_free(struct kallsyms *kallsyms);

const struct kallsym *kallsyms_named(const struct kallsyms *kallsyms, const char *name);
const struct kallsym *kallsyms_at(const struct kallsyms *kallsyms, uint64_t address);
