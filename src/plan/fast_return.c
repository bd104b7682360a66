#include "plan/fast_return.h"

#include "base/match.h"
#include "plan/entry_site.h"

/* The kernel keeps 64 return probes for a thread, and skips deeper ones in silence. Without recursion, no
 * more calls can be open than there are functions here. */
enum {
    DEPTH_LIMIT = 16,
    FUNCTION_LIMIT = 32,
    BYTE_LIMIT = 64 * 1024,
    WORD = 8
};

/* These call nothing back, are no cancellation points, and are not replaced by allocators that record stacks.
 */
static const char plain_library_functions[] =
    "strlen strnlen strcmp strncmp strcasecmp strncasecmp strchr strrchr strchrnul strstr strspn strcspn "
    "strpbrk "
    "strcpy stpcpy strncpy strcat strncat memcpy mempcpy memmove memset memcmp bcmp memchr memrchr memmem "
    "__memcpy_chk __memmove_chk __memset_chk __strcpy_chk __strncpy_chk __strcat_chk __stack_chk_fail "
    "strtol strtoul strtoll strtoull strtod atoi atol abs labs tolower toupper __errno_location "
    "__ctype_b_loc "
    "__ctype_tolower_loc __ctype_toupper_loc sqrt sqrtf pow exp log log2 sin cos tan floor ceil round fmod";

struct proof {
    struct module *module;
    struct {
        const struct function *function;
        bool in_progress;
    } seen[FUNCTION_LIMIT];
    size_t seen_count;
    uint64_t bytes;
};

/* The return address lies just below the CFA and, with a frame pointer, the link to the caller's frame below
 * it. */
static bool inspects_frame(struct proof *proof, const struct instruction *instruction)
{
    const struct memory_operand *memory = &instruction->memory;
    bool copies =
        instruction->effect == EFFECT_MOVE && instruction->destination != REG_SP &&
        !(instruction->destination == RBP && instruction->source == REG_SP && !instruction->constant);
    uint8_t base = copies ? instruction->source : memory->base;
    if (base != REG_SP && base != RBP)
        return false;
    uint8_t reg;
    int64_t cfa;
    if (!debug_frame_rule(proof->module->debug, instruction->address, &reg, &cfa))
        return true;
    int64_t offset = (copies ? instruction->constant : memory->displacement) - cfa;
    return base == reg && offset < 0 && offset >= (reg == RBP ? -2 * WORD : -WORD);
}

static bool switches_stack(const struct instruction *instruction)
{
    bool sets = instruction->destination == REG_SP && instruction->writes & REG_BIT(REG_SP) &&
                instruction->effect != EFFECT_PUSH && instruction->flow == FLOW_NEXT;
    return sets &&
           (instruction->effect == EFFECT_MOVE ? instruction->source != REG_SP && instruction->source != RBP
                                               : instruction->memory.read);
}

static const char *check_instructions(struct proof *proof, const struct symbol *symbol)
{
    struct instruction instruction;
    for (uint64_t at = symbol->address;
         symbol_contains(symbol, at) && image_instruction(proof->module->image, at, &instruction);
         at += instruction.length) {
        if (instruction.flow == FLOW_SYSTEM)
            return "it makes a system call of its own";
        if (switches_stack(&instruction))
            return "it may switch stacks";
        if (inspects_frame(proof, &instruction))
            return "it may read its return address";
    }
    return NULL;
}

static const char *check_function(struct proof *proof, const struct function *function, unsigned depth);

static const char *check_transfer(struct proof *proof, const struct function *function,
                                  const struct instruction *transfer, unsigned depth)
{
    if (transfer->flow == FLOW_RETURN || transfer->flow == FLOW_TRAP || transfer->is_switch ||
        (transfer->flow == FLOW_JUMP && symbol_contains(function->symbol, transfer->target)))
        return NULL;
    const char *import = image_import_reached(proof->module->image, transfer);
    if (import)
        return is_one_of(import, plain_library_functions)
                   ? NULL
                   : "it can reach a library function that is not known to be plain";
    const struct function *target =
        transfer->target ? module_function_at(proof->module, transfer->target) : NULL;
    if (!target)
        return "it can reach code that is not known ahead";
    bool rejoins = function->role == FUNCTION_FRAGMENT && transfer->flow == FLOW_JUMP &&
                   same(function->name, target->name) && transfer->target != target->symbol->address;
    return rejoins ? NULL : check_function(proof, target, depth + 1);
}

static const char *check_function(struct proof *proof, const struct function *function, unsigned depth)
{
    for (size_t i = 0; i < proof->seen_count; i++)
        if (proof->seen[i].function->symbol->address == function->symbol->address)
            return proof->seen[i].in_progress ? "it can recurse" : NULL;
    proof->bytes += function->symbol->size;
    if (depth > DEPTH_LIMIT || proof->seen_count == FUNCTION_LIMIT || proof->bytes > BYTE_LIMIT)
        return "it can reach too much code to check";
    const struct body *body = module_body(proof->module, function);
    if (!body->sound || !module_is_compiled(proof->module, function))
        return "it can reach code without debug data";
    size_t index = proof->seen_count++;
    proof->seen[index].function = function;
    proof->seen[index].in_progress = true;
    const struct function *cold = cold_fragment_of(proof->module, function);
    const char *objection = cold ? check_function(proof, cold, depth) : NULL;
    for (size_t i = 0; i < body->transfers.count && !objection; i++)
        objection = check_transfer(proof, function, &body->transfers.items[i], depth);
    proof->seen[index].in_progress = false;
    return objection ? objection : check_instructions(proof, function->symbol);
}

const char *fast_return_objection(struct module *module, const struct function *function)
{
    struct proof proof = {.module = module};
    return check_function(&proof, function, 0);
}
