#include "plan/assembler.h"

uint32_t emit(struct code *code, struct vm_instruction instruction)
{
    vec_push(code, instruction);
    return code_here(code) - 1;
}

uint32_t emit_to(struct code *code, struct label *label, struct vm_instruction instruction)
{
    if (label) {
        instruction.target = label->address ? label->address : label->last_use;
        label->last_use = label->address ? 0 : code_here(code);
    }
    return emit(code, instruction);
}

void place_label(struct code *code, struct label *label)
{
    label->address = code_here(code);
    while (label->last_use) {
        struct vm_instruction *use = &code->items[label->last_use];
        label->last_use = use->target;
        use->target = label->address;
    }
}

void emit_calculation(struct code *code, enum vm_operation operation, uint8_t a, uint8_t b, struct operand x)
{
    emit(code,
         (struct vm_instruction){.operation = operation, .a = a, .b = b, .c = x.reg, .value = x.constant});
}

void emit_move(struct code *code, uint8_t a, struct operand x)
{
    emit_calculation(code, VM_ADD, a, VM_ZERO, x);
}

void emit_branch(struct code *code, enum vm_operation operation, uint8_t b, struct operand x,
                 struct label *label)
{
    emit_to(code, label,
            (struct vm_instruction){.operation = operation, .b = b, .c = x.reg, .value = x.constant});
}

void emit_jump(struct code *code, struct label *label)
{
    emit_branch(code, VM_JUMP_EQUAL, VM_ZERO, immediate(0), label);
}

void emit_load(struct code *code, uint8_t a, struct operand address, uint32_t size, struct label *on_failure)
{
    emit_to(code, on_failure,
            (struct vm_instruction){
                .operation = VM_LOAD, .a = a, .c = address.reg, .size = size, .value = address.constant});
}

void emit_append(struct code *code, struct operand address, uint64_t size, struct label *on_failure)
{
    if (size)
        emit_to(
            code, on_failure,
            (struct vm_instruction){
                .operation = VM_APPEND, .c = address.reg, .size = (uint32_t)size, .value = address.constant});
}
