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

#define VM_BYTES(limits) (sizeof(struct vm) + (limits).record + (limits).read + 2 * sizeof(struct vm_record))
