#include "target/unwind.h"

#include <dwarf.h>

enum {
    DEEPEST_EXPRESSION = 8,
    DWARF_IP = 16,
};

struct evaluation {
    const struct stack_sample *sample;
    const struct unwind_frame *frame;
    uint64_t cfa;
    uint64_t stack[DEEPEST_EXPRESSION];
    size_t depth;
};

bool unwind_read_word(const struct stack_sample *sample, uint64_t address, uint64_t *word)
{
    uint64_t offset = address - sample->start;
    if (sample->size < sizeof *word || offset > sample->size - sizeof *word)
        return false;
    *word = load_unsigned(sample->bytes + offset, sizeof *word);
    return true;
}

static bool push(struct evaluation *state, uint64_t value)
{
    if (state->depth == DEEPEST_EXPRESSION)
        return false;
    state->stack[state->depth++] = value;
    return true;
}

static bool push_register(struct evaluation *state, uint64_t number, uint64_t offset)
{
    uint8_t reg = number == DWARF_IP ? REG_IP : arch_native()->dwarf_register(number);
    return reg < REG_COUNT && !(state->frame->lost & REG_BIT(reg)) &&
           push(state, state->frame->registers[reg] + offset);
}

static bool combine(uint8_t atom, uint64_t *left, uint64_t right)
{
    if (atom == DW_OP_plus)
        *left += right;
    else if (atom == DW_OP_minus)
        *left -= right;
    else if (atom == DW_OP_mul)
        *left *= right;
    else if (atom == DW_OP_and)
        *left &= right;
    else if (atom == DW_OP_shl && right < 64)
        *left <<= right;
    else if (atom == DW_OP_ge)
        *left = (int64_t)*left >= (int64_t)right;
    else
        return false;
    return true;
}

/* The operations that PLTs, signal frames and realigned stacks are described with. */
static bool operate(struct evaluation *state, const Dwarf_Op *operation)
{
    uint8_t atom = operation->atom;
    if (atom == DW_OP_call_frame_cfa)
        return push(state, state->cfa);
    if (atom == DW_OP_bregx || atom == DW_OP_regx)
        return push_register(state, operation->number, atom == DW_OP_bregx ? operation->number2 : 0);
    if (atom >= DW_OP_breg0 && atom <= DW_OP_breg31)
        return push_register(state, atom - DW_OP_breg0, operation->number);
    if (atom >= DW_OP_lit0 && atom <= DW_OP_lit31)
        return push(state, atom - DW_OP_lit0);
    if (atom >= DW_OP_const1u && atom <= DW_OP_consts)
        return push(state, operation->number);
    if (!state->depth)
        return false;
    uint64_t *top = &state->stack[state->depth - 1];
    if (atom == DW_OP_deref)
        return unwind_read_word(state->sample, *top, top);
    if (atom == DW_OP_plus_uconst)
        return combine(DW_OP_plus, top, operation->number);
    state->depth--;
    return atom == DW_OP_drop || (state->depth && combine(atom, top - 1, *top));
}

static bool evaluate(struct evaluation *state, const struct frame_expression *expression, uint64_t *result)
{
    state->depth = 0;
    for (size_t i = 0; i < expression->count; i++)
        if (!operate(state, &expression->operations[i]))
            return false;
    if (state->depth)
        *result = state->stack[state->depth - 1];
    return state->depth > 0;
}

static void restore(struct evaluation *state, const struct saved_register *saved, struct unwind_frame *caller)
{
    uint64_t value;
    bool known = evaluate(state, &saved->expression, &value);
    if (known && !saved->is_value) {
        /* An epilogue pops registers without saying so, and their slots may then lie before the copy. */
        if (saved->reg != REG_IP && value < state->sample->start)
            return;
        known = unwind_read_word(state->sample, value, &value);
    }
    caller->registers[saved->reg] = known ? value : 0;
    caller->lost = known ? caller->lost & ~REG_BIT(saved->reg) : caller->lost | REG_BIT(saved->reg);
}

bool unwind_step(const struct stack_sample *sample, const struct frame_rule *rule, struct unwind_frame *frame)
{
    struct evaluation state = {.sample = sample, .frame = frame};
    if (!evaluate(&state, &rule->cfa, &state.cfa))
        return false;
    struct unwind_frame caller = *frame;
    caller.registers[REG_SP] = state.cfa;
    for (size_t i = 0; i < rule->saved_count; i++)
        restore(&state, &rule->saved[i], &caller);
    /* Callers lie higher up. vfork holds its return address in a register, and a handler may have its own
     * stack. */
    bool advances = caller.registers[REG_SP] > frame->registers[REG_SP] || rule->kind == FRAME_SIGNAL ||
                    (rule->saved[0].is_value && caller.registers[REG_IP] != frame->registers[REG_IP]);
    if (!advances || caller.lost & (REG_BIT(REG_IP) | REG_BIT(REG_SP)))
        return false;
    *frame = caller;
    return true;
}
