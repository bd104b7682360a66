#include "plan/hooks.h"

#include "base/match.h"
#include "plan/exits.h"
#include "plan/fast_return.h"
#include "plan/unwinders.h"

struct finder {
    struct plan *plan;
    struct plan_module *planned;
    struct module *module;
    struct hook_list *hooks;
    VEC(struct watched *) watched;
    struct table by_address;
    const struct hook_options *options;
};

static void notice(struct finder *finder, const struct function *function, const char *what, const char *why)
{
    vec_push(&finder->plan->notices,
             arena_format(&finder->plan->arena, "%s %s: %s", what, function->name, why));
}

static void watch(struct finder *finder, const struct function *function)
{
    if (table_get(&finder->by_address, function->symbol->address))
        return;
    struct arena *arena = &finder->plan->arena;
    struct watched *watched = arena_new(arena, struct watched);
    watched->signature = module_signature(finder->module, function);
    if (!entry_site_choose(finder->module, function, watched->signature, finder->options->keeps_registers,
                           &watched->entry))
        return notice(finder, function, "cannot trace", watched->entry.reason);
    watched->callee = arena_new(arena, struct callee);
    watched->callee->function = function;
    watched->callee->probe = plan_probe(finder->plan, function->name);
    table_put(&finder->by_address, function->symbol->address, watched);
    vec_push(&finder->watched, watched);
    vec_push(finder->hooks, (struct hook){HOOK_ENTRY, watched->entry.instruction, function, watched, 0});
}

/* A call that is under way reaches an entry again by a loop, or by going on in the function's own part. */
static void find_reentries(struct finder *finder, const struct watched *from, const struct function *code)
{
    vec_each (transfer, &module_body(finder->module, code)->transfers) {
        struct watched *to = transfer->target ? table_get(&finder->by_address, transfer->target) : NULL;
        if (!to || to->entry.checks_stack || transfer->probing == PROBING_REFUSED)
            continue;
        const struct function *source = from->callee->function;
        bool loops = to == from && transfer->flow == FLOW_JUMP;
        bool goes_on = to->callee->function->role == FUNCTION_PART && source->role != FUNCTION_PART &&
                       same(source->name, to->callee->function->name);
        if (!loops && !goes_on)
            continue;
        if (!transfer->condition) {
            notice(finder, source, "may count extra calls of",
                   "it loops to its start with a jump that glim cannot evaluate");
            continue;
        }
        if (!to->reentry_mark)
            to->reentry_mark = ++finder->plan->mark_kinds;
        vec_push(finder->hooks, (struct hook){HOOK_REENTRY, *transfer, code, to, 0});
    }
}

static const char *fast_return_obstacle(struct finder *finder, const struct watched *watched)
{
    const struct symbolic *stack = &watched->entry.prologue.registers[REG_SP];
    if (finder->module->go)
        return "Go moves and scans its stacks";
    if (finder->options->keeps_return_addresses)
        return "call stacks are read";
    if (finder->planned->switches_stacks)
        return "the program switches stacks";
    if (watched->reentry_mark || stack->origin != REG_SP || stack->offset)
        return "its entry site is not at the start of each call";
    return fast_return_objection(finder->module, watched->callee->function);
}

/* A return instruction fires before the fast return of its own function. So that a tail caller's end cannot
 * come before its callee's, whatever a slow function jumps to is slow too. */
static void choose_fast_returns(struct finder *finder, const struct hook_options *options)
{
    bool any = false;
    vec_each (each, &finder->watched) {
        (*each)->slow_because = fast_return_obstacle(finder, *each);
        any |= !(*each)->slow_because;
    }
    bool works = any && options->fast_return_works && options->fast_return_works(options->context);
    vec_each (each, &finder->watched) {
        const struct callee *callee = (*each)->callee;
        if (!works && !(*each)->slow_because)
            (*each)->slow_because = "this kernel's did not pass the self-test";
        for (size_t i = 1; (*each)->slow_because && i < callee->body_count; i++) {
            struct watched *target = table_get(&finder->by_address, callee->bodies[i]->symbol->address);
            if (target && !target->slow_because)
                target->slow_because = "a function without it jumps here";
        }
    }
    vec_each (each, &finder->watched)
        (*each)->fast_return = !(*each)->slow_because;
}

static void find_returns(struct finder *finder, const struct hook_options *options)
{
    size_t kept = 0;
    vec_each (each, &finder->watched)
        if (!options->only_returns_of ||
            table_get(options->only_returns_of, (*each)->callee->function->symbol->address))
            finder->watched.items[kept++] = *each;
    finder->watched.count = kept;
    vec_each (each, &finder->watched)
        exits_find_bodies(finder->module, &finder->plan->arena, (*each)->callee);
    choose_fast_returns(finder, options);
    bool may_unwind = false;
    vec_each (each, &finder->watched) {
        struct watched *watched = *each;
        const struct function *function = watched->callee->function;
        if (watched->fast_return)
            vec_push(finder->hooks,
                     (struct hook){HOOK_FAST_RETURN, watched->entry.instruction, function, watched, 0});
        watched->callee->returns_traced =
            watched->fast_return || exits_add_hooks(finder->module, watched, finder->hooks);
        if (!watched->callee->returns_traced)
            notice(finder, function, "shows only the entries of",
                   "its returns cannot all be found and probed safely");
        else if (watched->signature->results_need_context)
            watched->context_mark = ++finder->plan->mark_kinds;
        may_unwind |= !watched->fast_return;
    }
    if (may_unwind)
        unwinders_add_hooks(finder->module, finder->hooks);
}

static int by_site(const void *left, const void *right)
{
    const struct hook *a = left, *b = right;
    if (a->instruction.address != b->instruction.address)
        return COMPARE(a->instruction.address, b->instruction.address);
    if (!hooks_share_site(a, b))
        return a->kind == HOOK_FAST_RETURN ? 1 : -1;
    if (a->kind != b->kind || !a->watched || !b->watched)
        return COMPARE(a->kind, b->kind);
    return COMPARE(a->watched->callee->function, b->watched->callee->function);
}

void hooks_find(struct plan *plan, struct plan_module *module, const struct function_list *functions,
                const struct hook_options *options, struct hook_list *out)
{
    struct finder finder = {
        .plan = plan, .planned = module, .module = module->module, .hooks = out, .options = options};
    vec_each (function, functions)
        watch(&finder, *function);
    vec_each (each, &finder.watched) {
        const struct function *function = (*each)->callee->function,
                              *cold = cold_fragment_of(finder.module, function);
        find_reentries(&finder, *each, function);
        if (cold)
            find_reentries(&finder, *each, cold);
    }
    if (options->returns)
        find_returns(&finder, options);
    vec_sort(out, by_site);
    table_free(&finder.by_address);
    vec_free(&finder.watched);
}
