#include "run/prepare.h"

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
        if ((*module)->sites.count && !(*module)->module->debug->dwarf)
            say("%s has no debug data, so calls show no values; build it with -g, or in Go without "
                "-ldflags=-w",
                (*module)->module->image->name);
    return true;
}

bool prepare_trace(struct plan *plan, struct question *question, struct targets *targets, const struct trace_request *request,
                   struct engine *engine, struct error *error)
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
    ok = ok && (!request->filter || plan_filtered_trace(plan, question, lists, options, request->filter, error));
    plan_settle_groups(plan);
    for (size_t i = 0; i < targets->modules.count; i++)
        vec_free(&lists[i]);
    free(lists);
    return ok && report(plan, error);
}
