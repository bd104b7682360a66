#include "plan/question/script.h"

#include "base/match.h"
#include "plan/question/compiler.h"

/* One clause at one function or kernel point. */
struct attachment {
    const struct clause *clause;
    const struct probe_spec *spec;
    const char *name;
    struct kernel_point point;
    struct attachment *next; /* at the same function, in the script's order */
};

struct file {
    struct plan_module *planned;
    struct function_list functions;
    struct table attachments; /* function address -> the first */
    struct table with_returns;
    struct hook_list hooks;
};

struct planner {
    struct compiler compiler;
    const struct script_setting *setting;
    struct hook_options options;
    VEC(struct file) files;
    VEC(struct attachment) others;
    struct file *file; /* the one being written */
};

bool kernel_kind_of(enum probe_kind kind, enum kernel_probe *out)
{
    static const enum kernel_probe kinds[] = {
        [PROBE_TRACEPOINT] = KERNEL_TRACEPOINT, [PROBE_RAW_TRACEPOINT] = KERNEL_RAW_TRACEPOINT,
        [PROBE_KPROBE] = KERNEL_KPROBE,         [PROBE_KRETPROBE] = KERNEL_KRETPROBE,
        [PROBE_FENTRY] = KERNEL_FENTRY,         [PROBE_FEXIT] = KERNEL_FEXIT,
        [PROBE_PROFILE] = KERNEL_PROFILE,       [PROBE_SOFTWARE] = KERNEL_SOFTWARE};
    *out = kinds[kind];
    return kind >= PROBE_TRACEPOINT;
}

static struct attachment attachment_of(struct planner *planner, const struct clause *clause,
                                       const struct probe_spec *spec, const char *place, const char *name)
{
    planner->compiler.question->probe_count++;
    const char *full = arena_format(planner->compiler.arena, "%s%s%s%s%s", spec->provider, place ? ":" : "",
                                    place ? place : "", name && *name ? ":" : "", name ? name : "");
    return (struct attachment){clause, spec, full, .next = NULL};
}

static struct file *file_for(struct planner *planner, struct plan_module *planned)
{
    vec_each (file, &planner->files)
        if (file->planned == planned)
            return file;
    return vec_push(&planner->files, (struct file){.planned = planned});
}

static void attach_to_function(struct planner *planner, struct file *file, const struct function *function,
                               const struct clause *clause, const struct probe_spec *spec)
{
    const uint64_t address = function->symbol->address;
    struct attachment *first = table_get(&file->attachments, address), **link = &first;
    for (; *link; link = &(*link)->next)
        if ((*link)->clause == clause && (*link)->spec->kind == spec->kind)
            return;
    struct attachment attachment = attachment_of(planner, clause, spec, spec->place, function->name);
    *link = arena_copy(planner->compiler.arena, &attachment, sizeof attachment);
    table_put(&file->attachments, address, first);
    vec_push(&file->functions, function);
    if (spec->kind == PROBE_URETPROBE)
        table_put(&file->with_returns, address, first);
}

static bool resolve_functions(struct planner *planner, const struct clause *clause,
                              const struct probe_spec *spec, struct error *error)
{
    struct plan_module **files;
    size_t count;
    bool found = false;
    if (!planner->setting->find_files(planner->setting->context, spec->place, &files, &count, error))
        return false;
    for (size_t i = 0; i < count; i++) {
        struct function_list functions = {0};
        enum selection selection = select_functions(files[i]->module, spec->name, false, &functions, error);
        vec_each (function, &functions)
            attach_to_function(planner, file_for(planner, files[i]), *function, clause, spec);
        vec_free(&functions);
        if (selection == AMBIGUOUS)
            return false;
        found |= selection == SELECTED;
    }
    return found;
}

static bool needs_types(const struct node *node)
{
    return node->kind == NODE_NAME && is_one_of(node->text, "args retval");
}

static bool resolve_in_kernel(struct planner *planner, const struct clause *clause,
                              const struct probe_spec *spec, enum kernel_probe kind, struct error *error)
{
    struct kernel_points points = {0};
    bool typed = find_node(clause->predicate, needs_types) || find_node(clause->statements, needs_types);
    if (kind == KERNEL_PROFILE)
        vec_push(&points, (struct kernel_point){.kind = kind, .name = spec->name});
    else if (!kernel_find(planner->compiler.question->kernel, kind,
                          kind == KERNEL_TRACEPOINT ? spec->place : NULL, spec->name, typed, &points, error))
        return false;
    vec_each (point, &points) {
        struct attachment attachment = attachment_of(planner, clause, spec, point->category, point->name);
        attachment.point = *point;
        attachment.point.period = spec->period ? spec->period : point->period;
        vec_push(&planner->others, attachment);
    }
    vec_free(&points);
    return true;
}

static bool resolve(struct planner *planner, const struct clause *clause, const struct probe_spec *spec,
                    struct error *error)
{
    enum kernel_probe kind;
    if (kernel_kind_of(spec->kind, &kind))
        return resolve_in_kernel(planner, clause, spec, kind, error);
    if (spec->kind >= PROBE_UPROBE)
        return resolve_functions(planner, clause, spec, error);
    vec_push(&planner->others,
             attachment_of(planner, clause, spec, NULL, spec->kind == PROBE_INTERVAL ? spec->name : NULL));
    planner->compiler.plan->runs_directly = true;
    return true;
}

/* As in bpftrace, a probe that is missing is fatal only if the clause is left with none. */
static bool resolve_clause(struct planner *planner, const struct clause *clause, struct error *error)
{
    struct plan *plan = planner->compiler.plan;
    struct error missing = {0};
    bool any = false;
    for (const struct probe_spec *spec = clause->probes; spec; spec = spec->next) {
        if (resolve(planner, clause, spec, &missing)) {
            any = true;
            continue;
        }
        span_error(error, spec->span, "%s", missing.text);
        vec_push(&plan->notices, arena_format(&plan->arena, "%s: skipped: %s",
                                              span_position(&plan->arena, spec->span), missing.text));
    }
    note_needs(clause->predicate, &planner->options);
    note_needs(clause->statements, &planner->options);
    return any;
}

static void run_clauses(struct planner *planner, struct scope *scope, enum probe_kind kind)
{
    const struct attachment *attachment =
        table_get(&planner->file->attachments, scope->watched->callee->function->symbol->address);
    for (; attachment; attachment = attachment->next) {
        scope->probe_name = attachment->name;
        if (attachment->spec->kind == kind)
            compile_clause(scope, attachment->clause);
    }
}

static void write_entry(void *context, struct place *place)
{
    struct planner *planner = context;
    bool returns = place->hook->watched->callee->returns_traced;
    struct scope scope;
    scope_init(&scope, &planner->compiler, place->routines, place);
    count_hit(&scope);
    if (returns)
        place_identify(place, true);
    run_clauses(planner, &scope, PROBE_UPROBE);
    if (returns)
        carry_keep(&scope);
    place_label(scope.code, scope.end);
}

/* Of a chain of tail calls, those that jumped come last. A jump that cannot be followed ends a call too, but
 * it has no result yet. */
static void write_exit(void *context, struct place *place, size_t count)
{
    struct planner *planner = context;
    for (size_t step = 0; step < 2 * count; step++) {
        struct place its = *place;
        struct scope scope;
        struct label unseen = {0};
        its.hook += step < count ? step : step - count;
        if ((its.hook->within == its.hook->watched->callee->function) != (step < count))
            continue;
        scope_init(&scope, &planner->compiler, place->routines, &its);
        carry_fetch(&scope, &unseen);
        run_clauses(planner, &scope, PROBE_URETPROBE);
        place_label(scope.code, scope.end);
        carry_finish(&scope);
        place_label(scope.code, &unseen);
    }
}

static void note_abandoned(void *context, struct scope *scope)
{
    (void)context;
    count_mishap(scope, NULL, FAILED_TO_RETURN);
}

static void write_unwinding(void *context, struct place *place)
{
    carry_unwind(&((struct planner *)context)->compiler, place, note_abandoned, NULL);
}

static void write_other(struct planner *planner, struct routines *routines,
                        const struct attachment *attachment)
{
    struct plan *plan = planner->compiler.plan;
    const struct probe_spec *spec = attachment->spec;
    struct scope scope;
    scope_init(&scope, &planner->compiler, routines, NULL);
    scope.probe_name = attachment->name;
    scope.instance = attachment;
    uint32_t pc = code_here(scope.code);
    if (spec->kind >= PROBE_TRACEPOINT) {
        scope.kernel = &attachment->point;
        scope.typed_result = spec->kind == PROBE_FEXIT;
        scope.probe = plan_probe(plan, attachment->name);
        count_hit(&scope);
    }
    compile_clause(&scope, attachment->clause);
    place_label(scope.code, scope.end);
    uint32_t end_pc = emit(scope.code, (struct vm_instruction){.operation = VM_HALT}) + 1;
    if (!scope.probe) {
        vec_push(&planner->compiler.question->timed,
                 (struct timed_code){pc, end_pc, spec->kind == PROBE_INTERVAL ? spec->period : 0,
                                     spec->kind == PROBE_END, attachment->name});
        return;
    }
    /* A script pairs kernel events by its own maps, so they are all switched together. */
    uint32_t group = plan_join_groups(plan, plan->kernel_sites.count ? plan->kernel_sites.items[0].group : 0,
                                      scope.probe->group);
    vec_push(&plan->kernel_sites, (struct kernel_site){attachment->point, pc, end_pc, group});
}

static void write_all(void *context, struct routines *routines)
{
    struct planner *planner = context;
    struct plan *plan = planner->compiler.plan;
    const struct site_handler handler = {write_entry, write_exit, write_unwinding, planner};
    for (size_t i = 0; i < plan->modules.count; i++) {
        if (plan->modules.items[i]->module) {
            planner->file = file_for(planner, plan->modules.items[i]);
            sites_write(&routines[i], &planner->file->hooks, &handler);
            continue;
        }
        vec_each (attachment, &planner->others)
            write_other(planner, &routines[i], attachment);
    }
}

bool plan_script(struct plan *plan, struct question *question, const struct script *script,
                 const struct script_setting *setting, struct error *error)
{
    struct planner planner = {.setting = setting, .options = setting->options};
    compiler_init(&planner.compiler, plan, question, script);
    planner.compiler.child = setting->child;
    planner.compiler.has_maps = true;
    plan_add_module(plan, NULL);
    bool ok = true;
    for (const struct clause *clause = script->clauses; ok && clause; clause = clause->next)
        ok = resolve_clause(&planner, clause, error);
    vec_each (file, &planner.files) {
        planner.options.returns = file->with_returns.count > 0;
        planner.options.only_returns_of = &file->with_returns;
        if (ok)
            hooks_find(plan, file->planned, &file->functions, &planner.options, &file->hooks);
    }
    ok = ok && compiler_run(&planner.compiler, write_all, &planner, error);
    vec_each (file, &planner.files) {
        vec_free(&file->functions);
        vec_free(&file->hooks);
        table_free(&file->attachments);
        table_free(&file->with_returns);
    }
    vec_free(&planner.files);
    vec_free(&planner.others);
    compiler_free(&planner.compiler);
    return ok;
}
