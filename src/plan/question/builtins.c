/* Builtin variables, and the functions that give a value. */
#include "base/match.h"
#include "lang/go_runtime.h"
#include "plan/question/compiler.h"

#include <unistd.h>

enum {
    MOST_FRAMES = 127
};

static const struct {
    const char *name;
    enum vm_builtin which;
    bool is_narrow;
} machine_builtins[] = {
    {"pid", VM_BUILTIN_PID, true},
    {"tid", VM_BUILTIN_TID, true},
    {"uid", VM_BUILTIN_UID, true},
    {"gid", VM_BUILTIN_GID, true},
    {"cpu", VM_BUILTIN_CPU, true},
    {"rand", VM_BUILTIN_RANDOM, true},
    {"cgroup", VM_BUILTIN_CGROUP, false},
    {"nsecs", VM_BUILTIN_BOOT_TIME, false},
    {"elapsed", VM_BUILTIN_BOOT_TIME, false},
    {"curtask", VM_BUILTIN_TASK, false},
};

static const char *const other_builtins[] = {"comm", "func",  "probe", "goid", "latency", "ustack", "kstack",
                                             "cpid", "ncpus", "nil",   "NULL", "retval",  "args",   "vars"};

bool is_builtin(const char *name)
{
    for (size_t i = 0; i < COUNT_OF(machine_builtins); i++)
        if (same(name, machine_builtins[i].name))
            return true;
    for (size_t i = 0; i < COUNT_OF(other_builtins); i++)
        if (same(name, other_builtins[i]))
            return true;
    return false;
}

void builtins_suggest(struct suggestions *suggestions)
{
    for (size_t i = 0; i < COUNT_OF(machine_builtins); i++)
        suggestions_offer(suggestions, machine_builtins[i].name, machine_builtins[i].name);
    for (size_t i = 0; i < COUNT_OF(other_builtins); i++)
        suggestions_offer(suggestions, other_builtins[i], other_builtins[i]);
}

size_t list_length(const struct node *first)
{
    size_t length = 0;
    for (; first; first = first->next)
        length++;
    return length;
}

bool check_arity(struct scope *scope, const struct node *call, size_t least, size_t most)
{
    size_t given = list_length(call->a);
    if (given >= least && given <= most)
        return true;
    size_t bound = given < least ? least : most;
    return refuse(scope, call, "%s() takes %s%zu argument%s, not %zu", call->text,
                  least == most   ? ""
                  : given < least ? "at least "
                                  : "at most ",
                  bound, bound == 1 ? "" : "s", given);
}

struct operand read_builtin(struct scope *scope, enum vm_builtin which)
{
    uint8_t reg = new_register(scope);
    emit(scope->code,
         (struct vm_instruction){.operation = VM_BUILTIN, .a = reg, .c = VM_ZERO, .offset = which});
    return in_register(reg, 0);
}

static bool compile_stack(struct scope *scope, const struct node *node, const struct node *options,
                          struct result *out)
{
    int64_t frames = MOST_FRAMES;
    for (; options; options = options->next) {
        if (options->kind == NODE_NAME && !same(options->text, "bpftrace"))
            return refuse(scope, options, "glim prints stacks in the default mode only");
        if (options->kind != NODE_NAME &&
            (!compile_constant(scope, options, &frames) || frames < 1 || frames > MOST_FRAMES))
            return refuse(scope, options, "a stack has from 1 to %d frames", MOST_FRAMES);
    }
    uint32_t size = (uint32_t)frames * WORD;
    *out = (struct result){.node = node, .shape = {.kind = SHAPE_KERNEL_STACK, .size = size}};
    if (same(node->text, "ustack")) {
        out->kind = RESULT_USER_STACK;
        scope->compiler->question->names_addresses = true;
        return true;
    }
    out->offset = new_scratch(scope, size);
    emit(scope->code, (struct vm_instruction){
                          .operation = VM_KERNEL_STACK, .c = VM_ZERO, .offset = out->offset, .size = size});
    return true;
}

static bool compile_goid(struct scope *scope, const struct node *node, struct result *out)
{
    const struct module *module = scope->routines->module->module;
    if (!scope->place || !module->go || !module->go->layout.known)
        return refuse(scope, node, "goid is known only in a uprobe on a Go program with debug data");
    identify_owner(scope);
    struct operand anonymous =
        calculate(scope, VM_SHIFT_RIGHT_SIGNED, in_register(VM_OWNER, 0), immediate(63));
    *out = integer_result(node,
                          calculate(scope, VM_AND, calculate(scope, VM_XOR, anonymous, immediate(UINT64_MAX)),
                                    in_register(VM_OWNER, 0)),
                          true);
    return true;
}

void identify_owner(struct scope *scope)
{
    if (!scope->place || scope->place->has_owner)
        return;
    /* This may be inside a branch, so it counts only here. */
    place_identify(scope->place, false);
    scope->place->has_owner = false;
}

static bool compile_machine_builtin(struct scope *scope, const struct node *node, size_t index,
                                    struct result *out)
{
    struct operand value = read_builtin(scope, machine_builtins[index].which);
    value.constant = same(node->text, "elapsed") ? -scope->compiler->started : 0;
    *out = integer_result(node, value, machine_builtins[index].is_narrow);
    struct type *task = same(node->text, "curtask")
                            ? kernel_type(scope->compiler->question->kernel, "struct task_struct")
                            : NULL;
    if (task)
        out->shape.type = types_add(&scope->compiler->question->types,
                                    &(struct type){.kind = TYPE_POINTER, .size = WORD, .target = task});
    return true;
}

bool compile_builtin(struct scope *scope, const struct node *node, struct result *out)
{
    const char *name = node->text, *function = scope->watched  ? scope->probe->name
                                               : scope->kernel ? scope->kernel->name
                                                               : NULL;
    if (is_one_of(name, "nil NULL ncpus cpid")) {
        *out = literal_result(node, same(name, "ncpus")  ? (uint64_t)sysconf(_SC_NPROCESSORS_CONF)
                                    : same(name, "cpid") ? (uint64_t)scope->compiler->child
                                                         : 0);
        return !same(name, "cpid") || scope->compiler->child ||
               refuse(scope, node, "cpid needs a command to launch");
    }
    if (scope->from_outside)
        return refuse(scope, node, "%s needs a probe; add --at FUNCTION, or write vars.%s for a global", name,
                      name);
    if (same(name, "tid") && scope->at_return && scope->watched &&
        scope->watched->callee->function->language == language_go())
        notice_once(
            scope,
            "a goroutine can return on another thread than it was called on; pair by goid, or use latency");
    for (size_t i = 0; i < COUNT_OF(machine_builtins); i++)
        if (same(name, machine_builtins[i].name))
            return compile_machine_builtin(scope, node, i, out);
    if (same(name, "goid"))
        return compile_goid(scope, node, out);
    if (same(name, "ustack") || same(name, "kstack"))
        return compile_stack(scope, node, NULL, out);
    if (same(name, "comm")) {
        *out = (struct result){
            .node = node, .shape = {.kind = SHAPE_STRING, .size = 16}, .offset = new_scratch(scope, 16)};
        emit(scope->code,
             (struct vm_instruction){.operation = VM_COMMAND, .c = VM_ZERO, .offset = out->offset});
        return true;
    }
    if (same(name, "latency")) {
        *out = integer_result(node, in_register(LATENCY_REGISTER, 0), true);
        return scope->at_return || refuse(scope, node, "latency is known only at a return, in a uretprobe");
    }
    if (same(name, "func") && (!function || (scope->kernel && (scope->kernel->kind < KERNEL_KPROBE ||
                                                               scope->kernel->kind > KERNEL_FEXIT))))
        return refuse(scope, node, "func is known only in a probe on a function");
    *out = text_result(node, same(name, "func") ? function : scope->probe_name, SIZE_MAX);
    return true;
}

static const char *literal_text(struct scope *scope, const struct node *call, const struct node *node)
{
    if (node->kind == NODE_CALL && same(node->text, "str") && node->a)
        node = node->a;
    if (node->kind == NODE_STRING || node->kind == NODE_PARAMETER)
        return node->text;
    report(scope, node, "%s() needs a string literal here", call->text);
    return NULL;
}

static bool compile_register(struct scope *scope, const struct node *call, const char *name,
                             struct result *out)
{
    const struct arch *arch = arch_native();
    bool has_registers = scope->place || (scope->kernel && (scope->kernel->kind == KERNEL_KPROBE ||
                                                            scope->kernel->kind == KERNEL_KRETPROBE ||
                                                            scope->kernel->kind >= KERNEL_PROFILE));
    if (!has_registers)
        return refuse(scope, call, "this probe has no registers");
    for (unsigned reg = 0; reg < REG_COUNT; reg++) {
        const char *full = arch->register_name((uint8_t)reg);
        if (!same(name, full) && !(full[0] == 'r' && same(name, full + 1)))
            continue;
        /* A site may lie a few instructions into its function. */
        struct piece piece = {.size = WORD,
                              .term = scope->place && reg != REG_IP && reg != REG_FLAGS
                                          ? term_register((uint8_t)reg, 0)
                                          : (struct term){.kind = TERM_MACHINE, .reg = (uint8_t)reg}};
        if (scope->place && reg == REG_IP && !scope->at_return)
            piece.term.addend = (int64_t)(scope->watched->callee->function->symbol->address -
                                          scope->place->hook->instruction.address);
        *out = integer_result(
            call,
            object_read(scope, &(struct result){.kind = RESULT_OBJECT, .node = call, .location = {&piece, 1}},
                        0, WORD),
            false);
        return true;
    }
    return refuse(scope, call->a, "there is no register '%s'; use a name such as ax, di, sp, ip or r8", name);
}

static bool compile_named_address(struct scope *scope, const struct node *call, struct result *out)
{
    const char *name = check_arity(scope, call, 1, 1) && call->a ? literal_text(scope, call, call->a) : NULL;
    uint64_t address;
    if (!name)
        return false;
    if (same(call->text, "reg"))
        return compile_register(scope, call, name, out);
    if (same(call->text, "kaddr")) {
        *out = integer_result(call, immediate(0), false);
        if (!kernel_address(scope->compiler->question->kernel, name, &address))
            return refuse(scope, call->a, "the kernel does not give the address of '%s'", name);
        out->operand.constant = address;
        return true;
    }
    const struct module *module = scope->routines->module->module;
    const struct symbol *symbol = module ? image_symbol(module->image, name) : NULL;
    if (!symbol)
        return refuse(scope, call->a,
                      module ? "the probed file has no symbol '%s'" : "uaddr(\"%s\") works only in a uprobe",
                      name);
    set_bias(scope);
    *out = integer_result(call, in_register(VM_BIAS, symbol->address), false);
    struct types *types = &scope->compiler->question->types;
    struct type *target =
        types_add(types, &(struct type){.kind = TYPE_SIGNED,
                                        .size = symbol->size == 1 || symbol->size == 2 || symbol->size == 4
                                                    ? symbol->size
                                                    : WORD});
    out->shape.type = types_add(types, &(struct type){.kind = TYPE_POINTER, .size = WORD, .target = target});
    return true;
}

static bool compile_sizeof(struct scope *scope, const struct node *call, struct result *out)
{
    struct error error;
    if (!check_arity(scope, call, 1, 1) || !call->a)
        return false;
    const struct node *operand = call->a;
    uint64_t size = WORD;
    if (operand->kind == NODE_TYPE || operand->kind == NODE_CAST) {
        struct type *type = type_scope_resolve(&scope->compiler->type_scope,
                                               operand->kind == NODE_CAST ? operand->b : operand, &error);
        if (!type)
            return adopt_error(scope, &error);
        size = type->size;
    } else {
        struct dry_run dry = dry_run_begin(scope);
        bool ok = compile_expression(scope, operand, out);
        dry_run_end(scope, dry);
        if (!ok)
            return false;
        const struct result *value = out->kind == RESULT_CARRIED ? out->parts : out;
        size = value->kind == RESULT_OBJECT ? value->type->size
               : value->text                ? strlen(value->text) + 1
                                            : value->shape.size;
    }
    *out = literal_result(call, size);
    return true;
}

static bool compile_symbol(struct scope *scope, const struct node *call, struct result *out)
{
    if (!check_arity(scope, call, 1, 1) || !compile_integer(scope, call->a, out))
        return false;
    *out = integer_result(call, out->operand, false);
    out->shape.look = LOOK_KERNEL_SYMBOL;
    if (!same(call->text, "usym"))
        return true;
    struct result parts[] = {integer_result(call, out->operand, false),
                             integer_result(call, read_builtin(scope, VM_BUILTIN_PID), false)};
    *out = tuple_result(scope, call, parts, COUNT_OF(parts));
    out->shape.look = LOOK_USER_SYMBOL;
    scope->compiler->question->names_addresses = true;
    return true;
}

static bool refuse_function(struct scope *scope, const struct node *call)
{
    static const char *const known[] = {
        "count",       "sum",   "min",    "max",      "avg",  "stats",   "hist",   "lhist",
        "printf",      "print", "time",   "strftime", "join", "str",     "buf",    "strncmp",
        "strcontains", "len",   "delete", "clear",    "zero", "has_key", "ustack", "kstack",
        "usym",        "ksym",  "reg",    "sizeof",   "exit", "kaddr",   "uaddr"};
    const char *name = call->text;
    if (is_one_of(name, "signal override system"))
        return refuse(scope, call, "%s() is refused by design: glim never alters a target or runs a command",
                      name);
    if (is_one_of(name, "cat ntop pton macaddr path bswap cgroupid cgroup_path skboutput unwatch strerror "
                        "offsetof percpu_kaddr socket_cookie tseries errorf"))
        return refuse(scope, call, "%s() is not supported", name);
    if (is_aggregation(call))
        return refuse(scope, call, "%s() can only be assigned to a map, as in @name = %s(...)", name, name);
    if (is_one_of(name, "printf print time join clear zero exit delete"))
        return refuse(scope, call, "%s() gives no value, and can only be a statement of a script", name);
    CLEANUP(text_free) struct text advice = {0};
    struct suggestions near = {.wanted = name};
    for (size_t i = 0; i < COUNT_OF(known); i++)
        suggestions_offer(&near, known[i], known[i]);
    suggestions_write(&near, &advice);
    return refuse(scope, call, "there is no function %s()%s", name, text_string(&advice));
}

bool compile_function(struct scope *scope, const struct node *call, struct result *out)
{
    const char *name = call->text;
    if (is_one_of(name, "str buf strncmp strcontains"))
        return compile_string_function(scope, call, out);
    if (same(name, "has_key") || (same(name, "len") && call->a && call->a->kind == NODE_MAP && !call->a->a))
        return map_function(scope, call, out);
    if (same(name, "len"))
        return check_arity(scope, call, 1, 1) && compile_expression(scope, call->a, out) &&
               object_length(scope, out);
    if (is_one_of(name, "reg kaddr uaddr"))
        return compile_named_address(scope, call, out);
    if (same(name, "sizeof"))
        return compile_sizeof(scope, call, out);
    if (is_one_of(name, "usym ksym sym"))
        return compile_symbol(scope, call, out);
    if (is_one_of(name, "kptr uptr"))
        return check_arity(scope, call, 1, 1) && compile_integer(scope, call->a, out);
    if (is_one_of(name, "ustack kstack") && !scope->from_outside)
        return compile_stack(scope, call, call->a, out);
    if (is_builtin(name) && !call->a && !is_one_of(name, "retval args vars"))
        return compile_builtin(scope, call, out);
    if (!same(name, "strftime"))
        return refuse_function(scope, call);
    const char *format =
        check_arity(scope, call, 2, 2) && call->a ? literal_text(scope, call, call->a) : NULL;
    if (!format || !compile_integer(scope, call->a->next, out))
        return false;
    *out = integer_result(call, out->operand, false);
    out->shape.look = LOOK_TIME;
    out->shape.format = format;
    return true;
}
