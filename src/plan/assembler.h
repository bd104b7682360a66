/* Writing bytecode. */
#pragma once

#include "base/vec.h"
#include "vm/bytecode.h"

struct code {
    VEC_FIELDS(struct vm_instruction);
};

/* A place to jump to, before or after it is known. A zeroed one is ready. */
struct label {
    uint32_t address;
    uint32_t last_use; /* uses that wait for the address are chained through their targets */
};

/* A register plus a constant: the X of an instruction. */
struct operand {
    uint8_t reg;
    uint64_t constant;
};

static inline struct operand immediate(uint64_t constant)
{
    return (struct operand){VM_ZERO, constant};
}

static inline struct operand in_register(uint8_t reg, uint64_t constant)
{
    return (struct operand){reg, constant};
}

static inline uint32_t code_here(const struct code *code)
{
    return (uint32_t)code->count;
}

/* Returns the instruction's address. */
uint32_t emit(struct code *code, struct vm_instruction instruction);
/* The same, with `label`, which may be NULL, as its target. */
uint32_t emit_to(struct code *code, struct label *label, struct vm_instruction instruction);
void place_label(struct code *code, struct label *label);

void emit_calculation(struct code *code, enum vm_operation operation, uint8_t a, uint8_t b, struct operand x);
void emit_move(struct code *code, uint8_t a, struct operand x);
void emit_branch(struct code *code, enum vm_operation operation, uint8_t b, struct operand x,
                 struct label *label);
void emit_jump(struct code *code, struct label *label);
void emit_load(struct code *code, uint8_t a, struct operand address, uint32_t size, struct label *on_failure);
void emit_append(struct code *code, struct operand address, uint64_t size, struct label *on_failure);
