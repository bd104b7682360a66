/* Go's names. Its calling conventions are in go_abi.c. */
#include "base/match.h"
#include "lang/go_abi.h"
#include "lang/go_runtime.h"

static void identify(struct module *module, struct function *function)
{
    const char *symbol = function->symbol->name;
    function->name = symbol;
    if (starts_with(symbol, "go:") || same(symbol, "go.buildid")) {
        function->role = FUNCTION_FRAGMENT; /* markers that the linker puts among the code */
        return;
    }
    bool made_for_a_type = starts_with(symbol, "type:") || starts_with(symbol, "type..");
    size_t length = strlen(symbol) - (ends_with(symbol, ".abi0") ? strlen(".abi0") : 0);
    if (made_for_a_type || (!symbol[length] && !strchr(symbol, '[')))
        return;
    char *name = arena_allocate(&module->arena, length + 1), *end = name;
    int brackets = 0;
    for (size_t i = 0; i < length; i++) {
        brackets += symbol[i] == '[';
        if (!brackets)
            *end++ = symbol[i];
        brackets -= symbol[i] == ']' && brackets;
    }
    function->name = name;
}

/* Wrappers join the two ABIs, and give a generic function its dictionary. Each bears its target's name. */
static bool forwards(struct module *module, const struct function *function)
{
    const char *symbol = function->symbol->name;
    if (strstr(symbol, "go.shape."))
        return false;
    if (function->name == symbol) {
        CLEANUP(text_free) struct text twin = {0};
        text_format(&twin, "%s.abi0", symbol);
        if (!image_symbol(module->image, text_string(&twin)))
            return false;
    }
    vec_each (transfer, &module_body(module, function)->transfers) {
        const struct function *target =
            transfer->target ? module_function_at(module, transfer->target) : NULL;
        if (target && target->symbol->address != function->symbol->address &&
            same(target->name, function->name))
            return true;
    }
    return false;
}

const struct language *language_go(void)
{
    static const struct language go = {"Go", identify, go_abi_locate, forwards};
    return &go;
}
