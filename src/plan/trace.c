#include "plan/trace.h"

#include "plan/frames.h"
#include "plan/roots.h"

enum {
    SCRATCH = VM_FIRST_TEMPORARY,
    RETURN_ADDRESS = 8
};

/* Rough nanoseconds for a hit's fixed work, for one read of the target, and for any other instruction. */
enum {
    HIT_COST = 120,
    READ_COST = 50,
    STEP_COST = 5
};

struct site_writer {
    struct plan *plan;
    struct plan_module *planned;
    struct module *module;
    struct code *code;
    struct routines routines;
    uint32_t last_emit;
};

static void skip_unless(struct site_writer *writer, uint32_t condition, struct label *skip)
{
    if (condition != CONDITION_ALWAYS)
        emit_to(writer->code, skip,
                (struct vm_instruction){.operation = VM_JUMP_FLAGS, .c = VM_ZERO, .value = ~condition});
}

static void identify(struct site_writer *writer, const struct hook *hook, const struct operand *stack)
{
    /* What a function jumps to may be assembly, which is free to use the goroutine's register. */
    const struct watched *watched = hook->watched;
    bool in_register = watched->signature->goroutine_in_register && hook->within == watched->callee->function;
    frames_identify(writer->code, writer->module, watched->callee->function, in_register, stack);
}

static void take_mark(struct site_writer *writer, uint32_t kind, struct label *if_absent)
{
    emit_to(writer->code, if_absent,
            (struct vm_instruction){.operation = VM_TAKE, .a = VM_SAVED, .offset = kind});
}

static void write_entry(struct site_writer *writer, const struct hook *hook, struct label *skip)
{
    const struct watched *watched = hook->watched;
    const struct signature *signature = watched->signature;
    const struct vantage vantage = {&watched->entry.prologue};
    const struct term entry_stack = term_cfa(-RETURN_ADDRESS);
    struct code *code = writer->code;

    skip_unless(writer, watched->entry.condition, skip);
    struct operand stack = vantage_compute(&vantage, code, &entry_stack, SCRATCH, NULL);
    identify(writer, hook, watched->callee->returns_traced || watched->reentry_mark ? &stack : NULL);
    if (watched->reentry_mark) {
        struct label is_call = {0};
        take_mark(writer, watched->reentry_mark, &is_call);
        emit_jump(code, skip);
        place_label(code, &is_call);
    }
    if (signature->has_context)
        emit_move(code, VM_SAVED, vantage_compute(&vantage, code, &signature->context, SCRATCH, NULL));
    if (watched->context_mark)
        emit(code,
             (struct vm_instruction){.operation = VM_MARK, .b = VM_SAVED, .offset = watched->context_mark});

    struct record_builder record;
    record_begin(&record, &writer->routines, &vantage, hook->instruction.address);
    const struct capture *arguments = record_copy(&record, &signature->arguments);
    record_follow(&record, &signature->arguments, arguments);
    writer->last_emit = record_end(&record, watched->callee->returns_traced ? VM_OPENS_CALL : 0);
    plan_add_action(writer->plan, (struct action){ACTION_CALL, writer->planned, record.size,
                                                  .callee = watched->callee, .arguments = arguments});
}

static void write_reentry(struct site_writer *writer, const struct hook *hook, struct label *skip)
{
    skip_unless(writer, hook->instruction.condition, skip);
    identify(writer, hook,
             &(struct operand){REG_SP, hook->instruction.flow == FLOW_CALL ? -(uint64_t)RETURN_ADDRESS : 0});
    emit(writer->code,
         (struct vm_instruction){.operation = VM_MARK, .b = VM_ZERO, .offset = hook->watched->reentry_mark});
}

static void skip_if_within(struct site_writer *writer, const struct function *function, struct label *skip)
{
    if (!function)
        return;
    emit_calculation(writer->code, VM_SUBTRACT, SCRATCH + 1, SCRATCH,
                     in_register(VM_BIAS, function->symbol->address));
    emit_branch(writer->code, VM_JUMP_BELOW, SCRATCH + 1, immediate(function->symbol->size), skip);
}

/* A jump to the function's first instruction does leave: it is a call through a pointer. */
static void skip_local_jump(struct site_writer *writer, const struct hook *hook, struct label *skip)
{
    struct code *code = writer->code;
    const struct memory_operand *memory = &hook->instruction.memory;
    if (memory->read) {
        emit_move(
            code, SCRATCH,
            in_register(memory->base == REG_NONE ? VM_ZERO : memory->base, (uint64_t)memory->displacement));
        if (memory->index != REG_NONE) {
            emit_calculation(code, VM_MULTIPLY, SCRATCH + 1, memory->index, immediate(memory->scale));
            emit_calculation(code, VM_ADD, SCRATCH, SCRATCH, in_register(SCRATCH + 1, 0));
        }
        emit_load(code, SCRATCH, in_register(SCRATCH, 0), 8, skip);
    } else {
        emit_move(code, SCRATCH, in_register(hook->instruction.source, 0));
    }
    struct label leaves = {0};
    const struct function *whole =
        hook->within->role == FUNCTION_FRAGMENT ? hook->watched->callee->function : hook->within;
    emit_move(code, VM_BIAS, in_register(REG_IP, -hook->instruction.address));
    emit_branch(code, VM_JUMP_EQUAL, SCRATCH, in_register(VM_BIAS, whole->symbol->address), &leaves);
    skip_if_within(writer, whole, skip);
    skip_if_within(writer, cold_fragment_of(writer->module, whole), skip);
    place_label(code, &leaves);
}

static bool same_place(const struct location *a, const struct location *b)
{
    for (size_t i = 0; a->count == b->count && i < a->count; i++)
        if (a->pieces[i].absence != b->pieces[i].absence ||
            a->pieces[i].term.addend != b->pieces[i].term.addend)
            return false;
    return a->count == b->count;
}

static bool same_results(const struct watched *a, const struct watched *b)
{
    const struct variables *left = &a->signature->results, *right = &b->signature->results;
    if (a->context_mark || b->context_mark || left->described != right->described ||
        left->count != right->count)
        return false;
    for (size_t i = 0; i < left->count; i++)
        if (left->items[i].type != right->items[i].type ||
            !same_place(&left->items[i].location, &right->items[i].location))
            return false;
    return true;
}

/* The first of the hooks whose results are captured as those of hooks[index] are. */
static size_t first_alike(const struct hook *hooks, size_t index)
{
    size_t first = 0;
    while (first < index && !same_results(hooks[first].watched, hooks[index].watched))
        first++;
    return first;
}

/* Each function that can end here sees the results as its own type. Only one such function can have a
 * dictionary, since Go makes no tail calls from generic code. */
static void capture_results(struct site_writer *writer, struct record_builder *record,
                            const struct hook *hooks, struct ending *endings, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        const struct watched *watched = hooks[i].watched;
        size_t first = first_alike(hooks, i);
        if (watched->context_mark)
            take_mark(writer, watched->context_mark, NULL);
        endings[i].results =
            first < i ? endings[first].results : record_copy(record, &watched->signature->results);
    }
    for (size_t i = 0; i < count; i++) {
        const struct variables *results = &hooks[i].watched->signature->results;
        if (first_alike(hooks, i) == i)
            record_follow(record, results, endings[i].results);
    }
}

static bool has_indirect_result(const struct watched *watched)
{
    return watched->signature->results.count && watched->signature->results.items->type->indirect;
}

/* One record serves every function that can end at this instruction. */
static void write_exit(struct site_writer *writer, const struct hook *hooks, size_t count, struct label *skip)
{
    bool returns = hooks->kind == HOOK_RETURN || hooks->kind == HOOK_FAST_RETURN;
    if (hooks->kind == HOOK_TAIL_CALL)
        skip_unless(writer, hooks->instruction.condition, skip);
    else if (hooks->kind == HOOK_RETURN && hooks->instruction.flow == FLOW_JUMP)
        skip_unless(writer, ~hooks->instruction.condition, skip);
    else if (hooks->kind == HOOK_COMPUTED_JUMP)
        skip_local_jump(writer, hooks, skip);
    identify(writer, hooks,
             &(struct operand){
                 REG_SP, (uint64_t)(hooks->kind == HOOK_FAST_RETURN ? -RETURN_ADDRESS : hooks->stack_left)});

    struct ending *endings = arena_array(&writer->plan->arena, struct ending, count);
    for (size_t i = 0; i < count; i++)
        endings[i].callee = hooks[i].watched->callee;
    struct record_builder record;
    struct prologue before_return;
    prologue_start(&before_return);
    before_return.registers[REG_SP].offset = -hooks->stack_left;
    const struct vantage vantage = {&before_return};
    record_begin(&record, &writer->routines, &vantage, hooks->instruction.address);
    /* The instruction pointer is the caller's by now, and says nothing of where the file's constants are. */
    if (hooks->kind == HOOK_FAST_RETURN && has_indirect_result(hooks->watched))
        emit_move(writer->code, VM_BIAS, immediate(UINT64_C(1) << 63));
    if (returns)
        capture_results(writer, &record, hooks, endings, count);
    writer->last_emit = record_end(&record, VM_CLOSES_CALL);
    plan_add_action(writer->plan, (struct action){returns ? ACTION_RETURN : ACTION_TAIL_CALL, writer->planned,
                                                  record.size, .endings = endings, .ending_count = count});
}

static void write_unwinding(struct site_writer *writer, const struct hook *hook, struct label *skip)
{
    bool panics = hook->kind == HOOK_GO_RECOVERY || hook->kind == HOOK_GO_FATAL_PANIC;
    struct record_builder record;
    frames_identify_survivor(writer->code, writer->module, hook, skip);
    record_begin(&record, &writer->routines, NULL, hook->instruction.address);
    writer->last_emit = record_end(&record, 0);
    plan_add_action(writer->plan, (struct action){.kind = panics ? ACTION_PANIC : ACTION_UNWIND,
                                                  .module = writer->planned,
                                                  .fixed_size = record.size});
}

/* Returns how many of the hooks it dealt with. */
static size_t write_hooks(struct site_writer *writer, const struct hook *hooks, size_t available)
{
    struct label skip = {0};
    size_t count = 1;
    if (hooks->kind == HOOK_ENTRY) {
        write_entry(writer, hooks, &skip);
    } else if (hooks->kind == HOOK_REENTRY) {
        write_reentry(writer, hooks, &skip);
    } else if (hooks->watched) {
        while (count < available && hooks[count].kind == hooks->kind)
            count++;
        write_exit(writer, hooks, count, &skip);
    } else {
        write_unwinding(writer, hooks, &skip);
    }
    place_label(writer->code, &skip);
    return count;
}

static unsigned code_cost(const struct code *code, uint32_t start)
{
    unsigned cost = HIT_COST;
    for (const struct vm_instruction *at = code->items + start; at < code->items + code->count; at++) {
        bool reads = at->operation == VM_LOAD || at->operation == VM_COPY || at->operation == VM_MARK ||
                     at->operation == VM_TAKE || (at->operation >= VM_FOLLOW && at->operation <= VM_DYNAMIC);
        cost += reads ? READ_COST : STEP_COST;
    }
    return cost;
}

static void describe_site(struct site_writer *writer, const struct hook *hook, struct site *site)
{
    static const char *const purposes[] = {
        [HOOK_ENTRY] = "entry",
        [HOOK_REENTRY] = "same call",
        [HOOK_RETURN] = "return",
        [HOOK_FAST_RETURN] = "fast return",
        [HOOK_TAIL_CALL] = "tail call",
        [HOOK_COMPUTED_JUMP] = "tail call",
        [HOOK_GO_RECOVERY] = "recovery",
        [HOOK_GO_FATAL_PANIC] = "panic",
        [HOOK_GO_EXIT] = "Goexit",
        [HOOK_LONG_JUMP] = "longjmp",
        [HOOK_THREAD_EXIT] = "thread exit",
    };
    const struct arch *arch = writer->module->image->arch;
    site->address = hook->instruction.address;
    image_code_offset(writer->module->image, site->address, &site->file_offset);
    site->on_return = hook->kind == HOOK_FAST_RETURN;
    site->probing = hook->instruction.probing;
    site->function = hook->within;
    site->purpose = purposes[hook->kind];
    site->reason = hook->kind == HOOK_ENTRY ? hook->watched->entry.reason
                   : hook->kind == HOOK_RETURN
                       ? arena_format(&writer->plan->arena, "no uretprobe: %s", hook->watched->slow_because)
                   : site->on_return ? "all that it can run is known and plain"
                                     : NULL;
    site->cost = (site->on_return ? arch->fast_return_cost : arch->probe_cost[site->probing]) +
                 code_cost(writer->code, site->pc);
}

static void write_site(struct site_writer *writer, const struct hook *hooks, size_t count)
{
    struct code *code = writer->code;
    struct site site = {.pc = code_here(code)};
    size_t first_action = writer->plan->actions.count;
    for (size_t done = 0; done < count;)
        done += write_hooks(writer, hooks + done, count - done);
    if (writer->last_emit == code_here(code) - 1)
        code->items[writer->last_emit].flags |= VM_THEN_HALT;
    site.end_pc = emit(code, (struct vm_instruction){.operation = VM_HALT}) + 1;
    describe_site(writer, hooks, &site);
    if (first_action < writer->plan->actions.count)
        writer->plan->actions.items[first_action].cost = site.cost;
    vec_push(&writer->planned->sites, site);
}

void plan_trace(struct plan *plan, struct plan_module *module, const struct function_list *functions,
                const struct hook_options *options)
{
    struct hook_list hooks = {0};
    hooks_find(plan, module, functions, options, &hooks);
    struct site_writer writer = {plan, module, module->module, &plan->code,
                                 .routines = {.plan = plan, .module = module}};
    for (size_t first = 0, end = 0; first < hooks.count; first = end) {
        while (end < hooks.count && hooks_share_site(&hooks.items[first], &hooks.items[end]))
            end++;
        write_site(&writer, &hooks.items[first], end - first);
    }
    routines_finish(&writer.routines);
    vec_free(&hooks);
}
