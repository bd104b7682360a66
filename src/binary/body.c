#include "binary/body.h"

enum mark {
    STARTS_INSTRUCTION = 1,
    REACHED = 2
};

static bool is_local_jump(const struct body *body, const struct instruction *instruction)
{
    return instruction->flow == FLOW_JUMP && symbol_contains(body->symbol, instruction->target);
}

static bool falls_through(const struct instruction *instruction)
{
    if (instruction->flow == FLOW_JUMP)
        return instruction->condition != CONDITION_ALWAYS;
    return instruction->flow != FLOW_RETURN && instruction->flow != FLOW_JUMP_INDIRECT &&
           instruction->flow != FLOW_TRAP;
}

static bool sweep(struct body *body, const struct image *image, uint8_t *marks)
{
    const struct symbol *symbol = body->symbol;
    struct instruction instruction;
    for (uint64_t at = 0; at < symbol->size; at += instruction.length) {
        if (!image_instruction(image, symbol->address + at, &instruction) ||
            instruction.length > symbol->size - at)
            return false;
        marks[at] = STARTS_INSTRUCTION;
        if (instruction.flow != FLOW_NEXT)
            vec_push(&body->transfers, instruction);
    }
    /* glibc jumps over a lock prefix, into the instruction that it belongs to. */
    const uint8_t lock = 0xf0, *bytes = image_bytes(image, symbol->address, symbol->size);
    vec_each (transfer, &body->transfers) {
        uint64_t at = transfer->target - symbol->address;
        if (is_local_jump(body, transfer) && !marks[at] && !(marks[at - 1] && bytes[at - 1] == lock))
            return false;
    }
    return true;
}

/* Drops the transfers that no path from the entry reaches: in handwritten code they may be data. */
static void keep_reached(struct body *body, const struct image *image, uint8_t *marks)
{
    const struct symbol *symbol = body->symbol;
    VEC(uint64_t) starts = {0};
    vec_push(&starts, symbol->address);
    bool computed_jump = false;
    while (starts.count) {
        struct instruction instruction;
        for (uint64_t at = starts.items[--starts.count];
             symbol_contains(symbol, at) && !(marks[at - symbol->address] & REACHED) &&
             image_instruction(image, at, &instruction);
             at += instruction.length) {
            marks[at - symbol->address] |= REACHED;
            computed_jump |= instruction.flow == FLOW_JUMP_INDIRECT;
            if (is_local_jump(body, &instruction))
                vec_push(&starts, instruction.target);
            if (!falls_through(&instruction))
                break;
        }
    }
    vec_free(&starts);
    size_t kept = 0;
    vec_each (transfer, &body->transfers)
        if (computed_jump || marks[transfer->address - symbol->address] & REACHED)
            body->transfers.items[kept++] = *transfer;
    body->transfers.count = kept;
}

const struct body *bodies_get(struct bodies *bodies, const struct image *image, const struct symbol *symbol,
                              bool compiled)
{
    struct body *body = table_get(&bodies->by_address, symbol->address);
    if (body)
        return body;
    body = allocate_zeroed(1, sizeof *body);
    body->symbol = symbol;
    uint8_t *marks = allocate_zeroed(symbol->size, 1);
    body->sound = sweep(body, image, marks);
    if (!body->sound)
        body->transfers.count = 0;
    else if (!compiled)
        keep_reached(body, image, marks);
    free(marks);
    table_put(&bodies->by_address, symbol->address, body);
    return body;
}

void bodies_free(struct bodies *bodies)
{
    size_t cursor = 0;
    for (struct body *body; (body = table_next(&bodies->by_address, &cursor));) {
        vec_free(&body->transfers);
        free(body);
    }
    table_free(&bodies->by_address);
}
