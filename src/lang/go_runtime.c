#include "lang/go_runtime.h"

#include "base/match.h"

#include <stdio.h>

static uint64_t address_of(const struct image *image, const char *name)
{
    const struct symbol *symbol = image_symbol(image, name);
    return symbol ? symbol->address : 0;
}

static bool read_offset(const struct type *type, const char *name, uint64_t *offset,
                        struct type **member_type)
{
    const struct member *member = type_member(type, name);
    if (!member)
        return false;
    *offset = member->offset;
    if (member_type)
        *member_type = member->type;
    return true;
}

static void read_layout(struct module *module, struct go_runtime *go)
{
    /* cgo's C code depends on the stack bounds coming first, so they do in every release. */
    struct go_layout *layout = &go->layout;
    layout->stack_top = 8;

    struct subprogram takes_goroutine;
    if (!subprogram_read(&module->types, address_of(module->image, "runtime.casgstatus"), &takes_goroutine))
        return;
    const char *release = takes_goroutine.producer ? strstr(takes_goroutine.producer, "go1.") : NULL;
    go->release = release ? (unsigned)strtoul(release + strlen("go1."), NULL, 10) : 0;
    if (takes_goroutine.arguments.count) {
        struct type *goroutine = type_target(&module->types, takes_goroutine.arguments.items[0].type);
        struct type *machine = NULL, *context = NULL;
        layout->known =
            read_offset(goroutine, "goid", &layout->goid, NULL) &&
            read_offset(goroutine, "m", &layout->machine, &machine) &&
            read_offset(goroutine, "sched", &layout->saved_context, &context) &&
            read_offset(context, "sp", &layout->saved_stack_pointer, NULL) &&
            read_offset(type_target(&module->types, machine), "ncgo", &layout->c_calls, NULL) &&
            read_offset(type_target(&module->types, machine), "curg", &layout->current_goroutine, NULL);
    }
    subprogram_free(&takes_goroutine);
}

/* morestack starts by loading the goroutine from thread-local storage, at a constant or through a register.
 */
static void read_tls_offset(const struct image *image, struct go_runtime *go)
{
    uint64_t address = address_of(image, go->register_abi ? "runtime.morestack.abi0" : "runtime.morestack");
    struct instruction previous = {0}, instruction;
    for (int i = 0; i < 8 && address && image_instruction(image, address, &instruction); i++) {
        const struct memory_operand *memory = &instruction.memory;
        if (memory->thread_local) {
            bool from_constant = previous.effect == EFFECT_MOVE && previous.source == REG_NONE &&
                                 previous.destination == memory->base;
            go->has_tls_offset = memory->base == REG_NONE || from_constant;
            go->tls_offset = memory->displacement + (memory->base == REG_NONE ? 0 : previous.constant);
            return;
        }
        previous = instruction;
        address += instruction.length;
    }
}

struct go_runtime *go_runtime_read(struct module *module)
{
    const struct image *image = module->image;
    GElf_Shdr header;
    if (!image_symbol(image, "runtime.text") && !image_section(image, ".go.buildinfo", &header) &&
        !image_section(image, ".gopclntab", &header))
        return NULL;
    struct go_runtime *go = arena_new(&module->arena, struct go_runtime);
    go->text = address_of(image, "runtime.text");
    go->text_end = address_of(image, "runtime.etext");
    go->types = address_of(image, "runtime.types");
    go->register_abi = image_symbol(image, "runtime.morestack.abi0") != NULL;
    size_t size;
    const uint8_t *table = image_rest(image, address_of(image, "runtime.pclntab"), &size);
    pclntab_parse(&go->pclntab, table, size, go->text);
    read_tls_offset(image, go);
    read_layout(module, go);
    return go;
}

const struct function *go_function(const struct module *module, const char *name)
{
    char stack_abi_name[128];
    snprintf(stack_abi_name, sizeof stack_abi_name, "%s.abi0", name);
    const struct function *function = module_function(module, name);
    return function ? function : module_function(module, stack_abi_name);
}
