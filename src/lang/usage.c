#include "lang/usage.h"

enum {
    STEP_LIMIT = 400,
    PATH_LIMIT = 32,
    CALLER_LIMIT = 16,
    LEVEL_LIMIT = 3
};

/* In order of strength. */
enum use {
    UNUSED,
    HANDED_BACK,
    READ
};

struct caller {
    uint64_t address;
    struct caller *next;
};

static enum use use_from(const struct image *image, uint64_t address, uint8_t reg)
{
    uint64_t paths[PATH_LIMIT] = {address};
    size_t path_count = 1;
    enum use use = UNUSED;
    struct instruction instruction;
    for (int steps = 0; path_count && steps < STEP_LIMIT; steps++) {
        uint64_t at = paths[--path_count];
        if (!image_instruction(image, at, &instruction))
            continue;
        /* A push may only be aligning the stack. */
        if (instruction.reads & REG_BIT(reg) && instruction.effect != EFFECT_PUSH)
            return READ;
        if (instruction.flow == FLOW_RETURN)
            use = HANDED_BACK;
        if (instruction.writes & REG_BIT(reg) ||
            (instruction.flow != FLOW_NEXT && instruction.flow != FLOW_JUMP))
            continue;
        if (instruction.flow == FLOW_JUMP && image_function_at(image, instruction.target) &&
            (instruction.target > at || instruction.condition == CONDITION_ALWAYS) &&
            path_count < PATH_LIMIT - 1)
            paths[path_count++] = instruction.target;
        if (instruction.flow == FLOW_NEXT || instruction.condition != CONDITION_ALWAYS)
            paths[path_count++] = at + instruction.length;
    }
    return use;
}

bool argument_is_used(const struct module *module, const struct function *function, uint8_t reg)
{
    return use_from(module->image, function->symbol->address, reg) == READ;
}

static void index_callers(struct module *module)
{
    const struct image *image = module->image;
    module->callers_indexed = true;
    vec_each (segment, &image->segments) {
        uint64_t target;
        for (size_t at = 0; segment->executable &&
                            (at = image->arch->next_branch(image->bytes + segment->offset, segment->size, at,
                                                           segment->address, &target)) < segment->size;
             at++) {
            const struct symbol *callee = image_function_at(image, target);
            if (!callee || callee->address != target)
                continue;
            struct caller caller = {segment->address + at, table_get(&module->callers, target)};
            table_put(&module->callers, target, arena_copy(&module->arena, &caller, sizeof caller));
        }
    }
}

static bool returns_a_value(struct module *module, const struct function *function)
{
    Dwarf_Die die;
    return debug_function(module->debug, function->symbol->address, &die) &&
           dwarf_hasattr_integrate(&die, DW_AT_type);
}

static bool is_used(struct module *module, const struct function *function, uint8_t reg, int levels)
{
    /* A function that nothing calls directly is called through a pointer, so by the standard convention. */
    const struct caller *caller = table_get(&module->callers, function->symbol->address);
    if (function->role == FUNCTION_WHOLE && (function->symbol->global || !caller))
        return true;
    for (int tried = 0; caller && tried < CALLER_LIMIT; caller = caller->next, tried++) {
        struct instruction call;
        if (!image_instruction(module->image, caller->address, &call))
            continue;
        enum use use =
            call.flow == FLOW_CALL ? use_from(module->image, call.address + call.length, reg) : HANDED_BACK;
        const struct function *outer =
            use == HANDED_BACK ? module_function_at(module, caller->address) : NULL;
        if (use == READ || (outer && levels > 0 && returns_a_value(module, outer) &&
                            is_used(module, outer, reg, levels - 1)))
            return true;
    }
    return false;
}

bool result_is_used(struct module *module, const struct function *function, uint8_t reg)
{
    if (!module->callers_indexed)
        index_callers(module);
    return is_used(module, function, reg, LEVEL_LIMIT);
}
