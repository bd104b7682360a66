/* The control flow of one function's machine code. */
#pragma once

#include "binary/image.h"

struct body {
    const struct symbol *symbol;
    /* It decodes to its end, and its jumps land on instructions. If not, it may hold data, where a breakpoint
     * would do harm. */
    bool sound;
    VEC(struct instruction) transfers; /* the jumps, calls and returns */
};

/* Bodies by address, decoded once each. A zeroed one is empty and ready. */
struct bodies {
    struct table by_address;
};

/* `compiled` says that a compiler wrote the function. Otherwise only the code that its entry reaches counts.
 */
const struct body *bodies_get(struct bodies *bodies, const struct image *image, const struct symbol *symbol,
                              bool compiled);
void bodies_free(struct bodies *bodies);

static inline bool symbol_contains(const struct symbol *symbol, uint64_t address)
{
    return address - symbol->address < symbol->size;
}
