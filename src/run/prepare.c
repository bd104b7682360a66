#include "run/prepare.h"

#include "base/match.h"
#include "plan/trace.h"

enum {
    NOTICES_SHOWN = 3
};

static bool select_everywhere(struct targets *targets, const char *name, struct function_list *lists,
                              struct error *error)
{
    bool found = false;
    for (size_t i = 0; i < targets->modules.count; i++) {
        enum selection selection = select_functions(targets->modules.items[i], name, false, &lists[i], error);
        if (selection == AMBIGUOUS)
            return false;
        found |= selection == SELECTED;
    }
    return found;
}

static bool ask_engine(void *context)
{
    struct engine *engine = context;
    return engine->operations->fast_return_works(engine);
}

/* Whether functions in this language are traced, and DWARF describes none of them. */
static bool lacks_debug_data(const struct plan_module *module, const struct language *language)
{
    bool any = false;
    vec_each (site, &module->sites) {
        Dwarf_Die die;
        if (!same(site->purpose, "entry") || site->function->language != language)
            continue;
        if (debug_function(module->module->debug, site->function->symbol->address, &die))
            return false;
        any = true;
    }
    return any;
}

/* A file can have DWARF for only a part of its code: -w leaves that of cgo's C. */
static void warn_of_missing_debug_data(const struct plan_module *module)
{
    const char *name = module->module->image->name;
    if (lacks_debug_data(module, language_go()))
        say("%s has no debug data for the traced Go code, so calls show no values; build it without "
            "-ldflags=-w",
            name);
    if (lacks_debug_data(module, language_c()))
        say("%s has no debug data for the traced C code, so calls show no values; build it with -g%s", name,
            module->module->go ? " and without -ldflags=-w" : "");
}

static void notice_folded(struct plan *plan, struct module *module, const struct function *function)
{
    CLEANUP(text_free) struct text others = {0};
    for (const struct function *other = NULL; (other = module_next_folded(module, function, other));)
        text_format(&others, "%s%s", others.length ? ", " : "", other->name);
    vec_push(&plan->notices,
             arena_format(&plan->arena, "calls of %s are shown as %s: the compiler gave them the same code",
                          text_string(&others), function->name));
}

static void notice_all_folded(struct plan *plan)
{
    vec_each (module, &plan->modules)
        vec_each (site, &(*module)->sites)
            if (same(site->purpose, "entry") && module_is_folded((*module)->module, site->function))
                notice_folded(plan, (*module)->module, site->function);
}

struct hook_options prepare_options(struct engine *engine, bool returns)
{
    return (struct hook_options){.returns = returns, .fast_return_works = ask_engine, .context = engine};
}

void prepare_say_notices(const struct plan *plan)
{
    for (size_t i = 0; i < MIN(plan->notices.count, NOTICES_SHOWN); i++)
        say("%s", plan->notices.items[i]);
    if (plan->notices.count > NOTICES_SHOWN)
        say("and %zu more like that; --explain lists them", plan->notices.count - NOTICES_SHOWN);
}

static bool report(const struct plan *plan, struct error *error)
{
    if (!plan->probes.count)
        return fail(error, "%s", plan->notices.count ? plan->notices.items[0] : "there is nothing to trace");
    prepare_say_notices(plan);
    vec_each (module, &plan->modules)
        warn_of_missing_debug_data(*module);
    return true;
}

bool prepare_trace(struct plan *plan, struct question *question, struct targets *targets,
                   const struct trace_request *request, struct engine *engine, struct error *error)
{
    struct function_list *lists = allocate_zeroed(targets->modules.count, sizeof *lists);
    const struct hook_options options = prepare_options(engine, request->returns);
    bool ok = true;
    for (size_t i = 0; i < request->count && ok; i++)
        ok = select_everywhere(targets, request->names[i], lists, error);
    for (size_t i = 0; i < targets->modules.count && ok; i++) {
        struct plan_module *planned = plan_add_module(plan, targets->modules.items[i]);
        if (!request->filter)
            plan_trace(plan, planned, &lists[i], &options);
    }
    ok = ok &&
         (!request->filter || plan_filtered_trace(plan, question, lists, options, request->filter, error));
    plan_settle_groups(plan);
    for (size_t i = 0; i < targets->modules.count; i++)
        vec_free(&lists[i]);
    free(lists);
    if (ok)
        notice_all_folded(plan);
    return ok && report(plan, error);
}
