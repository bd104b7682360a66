#include "target/lost_frame.h"

enum {
    WORD = 8,
    LONGEST_PROLOGUE = 256, /* in instructions */
    SHORTEST_CALL = 2,
    LONGEST_CALL = 7,
};

/* How far the prologue moves the stack pointer below the frame pointer. Pushed arguments, alloca and
 * realignment move it further. */
static uint64_t least_depth(const struct image *image, uint64_t address, uint64_t end)
{
    uint64_t depth = 0;
    bool is_linked = false;
    struct instruction next;
    for (int i = 0; i < LONGEST_PROLOGUE && address < end && image_instruction(image, address, &next); i++) {
        const bool moves = next.effect == EFFECT_MOVE && next.source == REG_SP;
        if (is_linked && next.flow != FLOW_NEXT)
            break;
        if (is_linked && next.effect == EFFECT_PUSH)
            depth += WORD;
        else if (is_linked && moves && next.destination == REG_SP && next.constant < 0)
            depth -= (uint64_t)next.constant;
        is_linked |= moves && next.destination == RBP;
        address += next.length;
    }
    return depth;
}

enum evidence {
    NO_CALL,
    SOME_CALL,
    ITS_CALL,
};

static enum evidence call_before(struct spaces *spaces, pid_t pid, uint64_t address,
                                 const struct module *module, const struct symbol *callee)
{
    struct code_place place;
    enum evidence best = NO_CALL;
    spaces_place(spaces, pid, address - 1, true, &place);
    for (uint8_t length = SHORTEST_CALL; place.module && length <= LONGEST_CALL; length++) {
        struct instruction call;
        if (!image_instruction(place.module->image, place.linked + 1 - length, &call) ||
            call.length != length || (call.flow != FLOW_CALL && call.flow != FLOW_CALL_INDIRECT))
            continue;
        const char *import = image_import_reached(place.module->image, &call);
        const struct symbol *imported = import ? image_symbol(module->image, import) : NULL;
        if (imported ? imported->address == callee->address
                     : place.module == module && call.flow == FLOW_CALL && call.target == callee->address)
            return ITS_CALL;
        best = SOME_CALL;
    }
    return best;
}

/* Old return addresses lie about in unused parts of a frame. So any call will do just where the prologue puts
 * the return address, but further up only one to this very function. */
void lost_frame_find(struct spaces *spaces, const struct stack_sample *sample, const struct code_place *place,
                     struct unwind_frame *frame)
{
    const struct symbol *function = image_function_at(place->module->image, place->linked);
    if (!function)
        return;
    const uint64_t first =
        frame->registers[REG_SP] + least_depth(place->module->image, function->address, place->linked);
    for (uint64_t pointer = first, address; unwind_read_word(sample, pointer + WORD, &address);
         pointer += WORD) {
        if (call_before(spaces, sample->pid, address, place->module, function) >=
            (pointer == first ? SOME_CALL : ITS_CALL)) {
            frame->registers[RBP] = pointer;
            frame->lost &= ~REG_BIT(RBP);
            return;
        }
    }
}
