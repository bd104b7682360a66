/* The memory that the machine runs in. */
#pragma once

#include "vm/bytecode.h"

struct vm_call {
    uint32_t pc, base, depth; /* to go back to */
    uint32_t routine, left, stride;
};

/* Followed by room for limits.record + limits.read bytes, and a chunk header more. */
struct vm {
    uint64_t registers[VM_REGISTERS];
    uint32_t pc, base, depth, level;
    uint32_t used, limit, open_chunk;
    uint32_t next_case, hurried;
    struct vm_call calls[VM_STACK];
    _Alignas(8) uint8_t record[];
};

/* How many entries of this size the table of maps, or the stash, holds. */
static inline uint32_t vm_table_capacity(uint32_t entry_size)
{
    const uint32_t memory = 8 << 20, overhead = 64, least = 8192, most = 65536;
    uint32_t fitting = memory / (entry_size + overhead);
    return fitting < least ? least : fitting > most ? most : fitting;
}

#define VM_BYTES(limits) (sizeof(struct vm) + (limits).record + (limits).read + 2 * sizeof(struct vm_record))
