#include "lang/globals.h"

#include "base/match.h"

struct global {
    const char *name;
    Dwarf_Die die;
    Dwarf_Die owner; /* the entry with the type: an enumerator's is its enumeration */
    const void *unit;
    struct global *next; /* with the same last component */
};

static const char *last_component(const char *name)
{
    const char *dot = strrchr(name, '.');
    return dot ? dot + 1 : name;
}

static void add(struct module *module, Dwarf_Die *die, Dwarf_Die *owner, const struct unit *unit)
{
    const char *name = die_string(die, DW_AT_name);
    if (!name)
        return;
    uint64_t key = hash_string(last_component(name));
    struct global global = {name, *die, *owner, unit->die.addr, table_get(&module->globals, key)};
    table_put(&module->globals, key, arena_copy(&module->arena, &global, sizeof global));
}

static void index_globals(struct module *module)
{
    if (module->globals_indexed)
        return;
    module->globals_indexed = true;
    vec_each (unit, &module->debug->units) {
        die_each_child (child, &unit->die) {
            int tag = dwarf_tag(&child);
            if (tag == DW_TAG_constant ||
                (tag == DW_TAG_variable &&
                 (dwarf_hasattr(&child, DW_AT_location) || dwarf_hasattr(&child, DW_AT_const_value))))
                add(module, &child, &child, unit);
            else if (tag == DW_TAG_enumeration_type)
                die_each_child (enumerator, &child)
                    add(module, &enumerator, &child, unit);
        }
    }
}

static int merit(const struct global *global, const char *name, const void *near_unit)
{
    if (same(global->name, name))
        return global->unit == near_unit ? 4 : 3;
    if (!ends_with(global->name, name) ||
        !strchr("./", global->name[strlen(global->name) - strlen(name) - 1]))
        return 0;
    return starts_with(global->name, "main.") ? 2 : 1;
}

/* Every unit that includes a header has its own copy of that header's enumerators. */
static bool is_same_constant(struct global *a, struct global *b)
{
    return dwarf_hasattr(&a->die, DW_AT_const_value) && dwarf_hasattr(&b->die, DW_AT_const_value) &&
           die_number(&a->die, DW_AT_const_value, 0) == die_number(&b->die, DW_AT_const_value, 1);
}

static const struct variable *describe(struct module *module, struct global *global)
{
    struct variable *variable = arena_new(&module->arena, struct variable);
    struct first_location first;
    variable->name = global->name;
    variable->declaration = global->die;
    variable->type = global->owner.addr == global->die.addr ? type_of(&module->types, &global->die)
                                                            : type_read(&module->types, &global->owner);
    variable->location = location_first(module->debug, &module->arena, &global->die, &global->die, 0,
                                        variable->type->size, &first) &&
                                 !first.listed
                             ? first.location
                             : location_absent(&module->arena, variable->type->size, OPTIMIZED_OUT);
    return variable;
}

const struct variable *globals_find(struct module *module, const char *name, const struct function *near,
                                    bool *ambiguous)
{
    index_globals(module);
    Dwarf_Die die, unit = {0};
    if (near && debug_function(module->debug, near->symbol->address, &die))
        dwarf_diecu(&die, &unit, NULL, NULL);
    struct global *best = NULL;
    int best_merit = 0;
    *ambiguous = false;
    for (struct global *global = table_get(&module->globals, hash_string(last_component(name))); global;
         global = global->next) {
        int its_merit = merit(global, name, unit.addr);
        if (its_merit > best_merit) {
            best = global;
            best_merit = its_merit;
            *ambiguous = false;
        } else if (best && its_merit == best_merit && !is_same_constant(best, global)) {
            *ambiguous = true;
        }
    }
    return best && !*ambiguous ? describe(module, best) : NULL;
}

void globals_suggest(struct module *module, struct suggestions *suggestions)
{
    index_globals(module);
    size_t cursor = 0;
    for (const struct global *global; (global = table_next(&module->globals, &cursor));)
        for (; global; global = global->next)
            suggestions_offer(suggestions, global->name,
                              strchr(suggestions->wanted, '.') ? global->name : last_component(global->name));
}
