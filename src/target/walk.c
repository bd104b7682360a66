/* Whole stacks, for target/spaces.h. */
#include "lang/go_runtime.h"
#include "target/lost_frame.h"

struct walk {
    struct spaces *spaces;
    const struct stack_sample *sample;
    bool locates; /* as spaces_locate_frames does */
    uint64_t *addresses;
    size_t count, most;

    /* Of the last frame that was found: */
    struct unwind_frame frame;
    uint64_t address;
    bool links_frame, is_go;
};

/* A handler returns to the first instruction of a trampoline, which restores every register. */
static bool is_trampoline(const struct frame_rule *rule)
{
    return rule->kind == FRAME_SIGNAL && rule->saved_count > 1;
}

/* A call can be the last instruction of its function, so the return address may belong to the next. */
static bool enter(struct walk *walk, uint64_t address, bool in_call, struct code_place *place)
{
    if (!spaces_place(walk->spaces, walk->sample->pid, address - in_call, in_call, place) && walk->count)
        return false; /* not a return address */
    /* The syscall instruction leaves the address after itself in RCX. */
    const bool is_past = walk->count ? in_call : walk->sample->registers[RCX] == address;
    walk->addresses[walk->count++] = !walk->locates               ? address
                                     : is_trampoline(place->rule) ? LOCATED_SIGNAL
                                                                  : address - is_past;
    walk->address = address;
    walk->links_frame = place->rule->links_frame || place->rule->kind == FRAME_GUESSED;
    walk->is_go = place->module && go_owns(place->module->go, place->linked);
    return true;
}

static bool is_lost(const struct unwind_frame *frame, uint8_t reg)
{
    return frame->lost & REG_BIT(reg);
}

/* True if it reached the end of the stack. */
static bool follow_rules(struct walk *walk)
{
    struct unwind_frame *frame = &walk->frame;
    struct code_place place;
    for (bool in_call = false;
         walk->count < walk->most && enter(walk, frame->registers[REG_IP], in_call, &place);
         in_call = place.rule->kind != FRAME_SIGNAL) {
        const enum frame_kind kind = place.rule->kind;
        if (kind == FRAME_OUTERMOST || (kind == FRAME_GUESSED && !frame->registers[RBP] &&
                                        !is_lost(frame, RBP) && (place.module || !walk->locates)))
            return true;
        if (walk->sample->has_few_registers && is_lost(frame, RBP) && place.rule->links_frame &&
            !walk->is_go) {
            lost_frame_find(walk->spaces, walk->sample, &place, frame);
            spaces_place(walk->spaces, walk->sample->pid, walk->address - in_call, in_call, &place);
        }
        if (kind == FRAME_SWITCHED || (walk->locates && place.rule->may_switch) ||
            !unwind_step(walk->sample, place.rule, frame))
            return false;
        if (!frame->registers[REG_IP])
            return true;
    }
    return false;
}

/* The index in the chain of the last frame's return address, or 0 if the chain does not pass that frame. */
static size_t find_junction(const struct walk *walk)
{
    const struct stack_sample *sample = walk->sample;
    const struct unwind_frame *frame = &walk->frame;
    uint64_t pointer = sample->registers[RBP];
    size_t passed = 0;
    while (passed < sample->chain_count && pointer < frame->registers[REG_SP] &&
           unwind_read_word(sample, pointer, &pointer))
        passed++;
    if (passed >= sample->chain_count || frame->registers[REG_IP] != walk->address)
        return 0;
    /* Go's rules do not restore the frame pointer. */
    const bool agrees = (!is_lost(frame, RBP) && frame->registers[RBP] == pointer) ||
                        (walk->is_go && passed && sample->chain[passed] == walk->address);
    return agrees ? passed + 1 : 0;
}

/* The chain skips the caller of a function that keeps no frame pointer. In Go only the runtime's assembly is
 * like that, and it leaves the register alone; elsewhere the rest of the chain may then be anything. */
static bool follow_chain(struct walk *walk)
{
    const struct stack_sample *sample = walk->sample;
    struct code_place place;
    for (size_t i = find_junction(walk); i && i < sample->chain_count && walk->count + 1 < walk->most; i++) {
        const size_t before = walk->count;
        if (!walk->links_frame && !walk->is_go)
            return false;
        if (!walk->links_frame)
            walk->addresses[walk->count++] = LOCATED_GAP;
        if (!enter(walk, sample->chain[i], true, &place)) {
            walk->count = before;
            return false;
        }
        if (place.rule->kind == FRAME_OUTERMOST)
            return true;
    }
    return false;
}

static size_t walk_all(struct walk *walk, bool *complete)
{
    spaces_update(walk->spaces);
    memcpy(walk->frame.registers, walk->sample->registers, sizeof walk->frame.registers);
    if (walk->sample->has_few_registers)
        walk->frame.lost = ~(REG_BIT(REG_IP) | REG_BIT(REG_SP));
    *complete = follow_rules(walk) || follow_chain(walk);
    return walk->count;
}

size_t spaces_unwind(struct spaces *spaces, const struct stack_sample *sample, uint64_t *addresses,
                     size_t most, bool *complete)
{
    return walk_all(&(struct walk){spaces, sample, false, addresses, .most = most}, complete);
}

size_t spaces_locate_frames(struct spaces *spaces, const struct stack_sample *sample, uint64_t *addresses,
                            size_t most, bool *complete)
{
    return walk_all(&(struct walk){spaces, sample, true, addresses, .most = most}, complete);
}
