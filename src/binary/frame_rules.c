#include "binary/frame_rules.h"

#include "base/match.h"

#include <dwarf.h>

enum {
    DWARF_REGISTERS = 16, /* the general ones */
    MOST_CACHED = 1 << 18,
};

static const Dwarf_Op below_cfa[][2] = {
    {{.atom = DW_OP_call_frame_cfa}, {.atom = DW_OP_plus_uconst, .number = (Dwarf_Word)-8}},
    {{.atom = DW_OP_call_frame_cfa}, {.atom = DW_OP_plus_uconst, .number = (Dwarf_Word)-16}},
};
static const struct saved_register frame_record[] = {{{below_cfa[0], 2}, REG_IP, false},
                                                     {{below_cfa[1], 2}, RBP, false}};
static const Dwarf_Op above_return = {.atom = DW_OP_breg7, .number = 8},
                      above_push = {.atom = DW_OP_breg7, .number = 16},
                      above_record = {.atom = DW_OP_breg6, .number = 16};
static const struct frame_rule
    frameless = {FRAME_DESCRIBED, {&above_return, 1}, frame_record, .saved_count = 1},
    just_pushed = {FRAME_DESCRIBED, {&above_push, 1}, frame_record, .saved_count = 2},
    by_pointer = {FRAME_GUESSED, {&above_record, 1}, frame_record, .saved_count = 2},
    outermost = {.kind = FRAME_OUTERMOST};

const struct frame_rule *frame_rule_by_pointer(void)
{
    return &by_pointer;
}

void frame_rules_free(struct frame_rules *rules)
{
    arena_free(&rules->arena);
    table_free(&rules->by_address);
    go_tables_close(&rules->go);
    dwarf_cfi_end(rules->eh_frame);
    dwarf_end(rules->dwarf);
    debug_sections_close(&rules->sections);
}

static Dwarf_CFI *eh_frame(struct frame_rules *rules)
{
    if (!rules->eh_frame_tried)
        rules->eh_frame = dwarf_getcfi_elf(rules->image->elf);
    rules->eh_frame_tried = true;
    return rules->eh_frame;
}

static Dwarf_CFI *debug_frame(struct frame_rules *rules)
{
    if (rules->debug_frame_tried)
        return rules->debug_frame;
    rules->debug_frame_tried = true;
    const struct image *file = rules->image->debug_file ? rules->image->debug_file : rules->image;
    GElf_Shdr header;
    struct error ignored;
    if (!image_section(file, ".debug_frame", &header) && !image_section(file, ".zdebug_frame", &header))
        return NULL;
    if (!debug_sections_open(&rules->sections, file, &ignored) ||
        !debug_sections_need(&rules->sections, DEBUG_FRAMES))
        return NULL;
    rules->dwarf = dwarf_begin_elf(rules->sections.elf, DWARF_C_READ, NULL);
    rules->debug_frame = rules->dwarf ? dwarf_getcfi(rules->dwarf) : NULL;
    return rules->debug_frame;
}

static struct frame_expression keep(struct frame_rules *rules, const Dwarf_Op *operations, size_t count)
{
    return (struct frame_expression){arena_copy(&rules->arena, operations, count * sizeof *operations),
                                     count};
}

/* False if the register is unchanged or undefined. libdw's defaults do not tell those apart reliably. */
static bool read_saved(struct frame_rules *rules, Dwarf_Frame *frame, int number, uint8_t reg,
                       struct saved_register *saved)
{
    Dwarf_Op room[3], *operations;
    size_t count;
    if (dwarf_frame_register(frame, number, room, &operations, &count) != 0 || !count)
        return false;
    uint8_t last = operations[count - 1].atom;
    count -= last == DW_OP_stack_value;
    *saved = (struct saved_register){keep(rules, operations, count), reg,
                                     last == DW_OP_stack_value || last == DW_OP_regx};
    return true;
}

static const struct frame_rule *read_rule(struct frame_rules *rules, Dwarf_Frame *frame)
{
    bool is_signal = false;
    int return_register = dwarf_frame_info(frame, NULL, NULL, &is_signal);
    Dwarf_Op *operations;
    size_t count;
    if (return_register < 0 || dwarf_frame_cfa(frame, &operations, &count) != 0 || !count)
        return NULL;
    struct saved_register saved[DWARF_REGISTERS + 1];
    if (!read_saved(rules, frame, return_register, REG_IP, &saved[0]))
        return &outermost;
    struct frame_rule rule = {is_signal ? FRAME_SIGNAL : FRAME_DESCRIBED, keep(rules, operations, count),
                              .saved_count = 1};
    for (int number = 0; number < DWARF_REGISTERS; number++)
        rule.saved_count +=
            read_saved(rules, frame, number, rules->image->arch->dwarf_register((uint64_t)number),
                       &saved[rule.saved_count]);
    rule.links_frame = count == 1 && operations->atom == DW_OP_bregx && operations->number2 == 16 &&
                       rules->image->arch->dwarf_register(operations->number) == RBP;
    rule.saved = arena_copy(&rules->arena, saved, rule.saved_count * sizeof *saved);
    return arena_copy(&rules->arena, &rule, sizeof rule);
}

static const struct frame_rule *described(struct frame_rules *rules, Dwarf_CFI *table, uint64_t address)
{
    Dwarf_Frame *frame = NULL;
    if (!table || dwarf_cfi_addrframe(table, address, &frame) != 0)
        return NULL;
    const struct frame_rule *rule = read_rule(rules, frame);
    free(frame);
    return rule;
}

/* Go describes the functions that start a stack, or leave one, as if they had been called like any other. Its
 * flags for them are missing before Go 1.17. */
static enum frame_kind go_frame_kind(const struct pclntab *table, const struct pclntab_function *function,
                                     bool in_call)
{
    const char *name = pclntab_name(table, function->name),
               *file = pclntab_file_at(table, function, function->entry);
    if (!name || !file)
        return FRAME_DESCRIBED;
    if (is_one_of(name, "runtime.goexit runtime.mstart runtime.rt0_go"))
        return FRAME_OUTERMOST;
    if (in_call && same(name, "runtime.mcall"))
        return FRAME_OUTERMOST; /* the scheduler has left the goroutine for good */
    if (is_one_of(name, "runtime.asyncPreempt runtime.sigpanic"))
        return FRAME_SIGNAL; /* a signal's handler made it look as if they had been called */
    bool leaves =
        function->switches_stack ||
        (ends_with(file, ".s") &&
         is_one_of(name, "runtime.systemstack runtime.mcall runtime.morestack runtime.asmcgocall "
                         "runtime.cgocallback runtime.cgocallback_gofunc runtime.sigtramp runtime.nanotime "
                         "runtime.nanotime1 runtime.walltime runtime.walltime1 time.now"));
    return leaves && in_call ? FRAME_SWITCHED : function->starts_stack ? FRAME_OUTERMOST : FRAME_DESCRIBED;
}

/* The runtime's own table has the size of the frame at each instruction, in every build. */
static const struct frame_rule *go_rule(struct frame_rules *rules, uint64_t address, bool in_call)
{
    if (!rules->go_tried)
        go_tables_open(&rules->go, rules->image);
    rules->go_tried = true;
    const struct pclntab *table = &rules->go.pclntab;
    struct pclntab_function function;
    int32_t size = pclntab_function_at(table, address, &function)
                       ? pclntab_value(table, &function, PCLNTAB_FRAME_SIZE, address)
                       : -1;
    if (size < 0)
        return NULL;
    const Dwarf_Op above_frame = {.atom = above_return.atom,
                                  .number = above_return.number + (Dwarf_Word)size};
    const struct frame_rule rule = {go_frame_kind(table, &function, in_call),
                                    keep(rules, &above_frame, 1),
                                    frame_record,
                                    1,
                                    size > 0,
                                    address != function.entry &&
                                        go_frame_kind(table, &function, true) == FRAME_SWITCHED};
    return arena_copy(&rules->arena, &rule, sizeof rule);
}

/* The frame pointer is still the caller's at the edges of a function, and in a stub that jumps to an import.
 */
static const struct frame_rule *guess(const struct image *image, const struct symbol *function,
                                      uint64_t address)
{
    struct instruction next;
    if (function && function->address == address)
        return &frameless;
    if (!image_instruction(image, address, &next))
        return &by_pointer;
    if (next.flow == FLOW_RETURN || (next.effect == EFFECT_PUSH && next.source == RBP) ||
        (next.flow == FLOW_JUMP_INDIRECT && next.memory.base == REG_IP))
        return &frameless;
    bool sets_pointer =
        next.effect == EFFECT_MOVE && next.destination == RBP && next.source == REG_SP && !next.constant;
    return sets_pointer ? &just_pushed : &by_pointer;
}

const struct frame_rule *frame_rules_at(struct frame_rules *rules, uint64_t address, bool in_call)
{
    uint64_t key = address << 1 | in_call;
    const struct frame_rule *rule = table_get(&rules->by_address, key);
    if (rule)
        return rule;
    if (rules->by_address.count >= MOST_CACHED) {
        table_free(&rules->by_address);
        arena_reset(&rules->arena);
    }
    const struct symbol *function = image_function_at(rules->image, address);
    rule = function && same(function->name, "_start") ? &outermost : go_rule(rules, address, in_call);
    if (!rule)
        rule = described(rules, eh_frame(rules), address);
    if (!rule)
        rule = described(rules, debug_frame(rules), address);
    if (!rule)
        rule = in_call ? &by_pointer : guess(rules->image, function, address);
    table_put(&rules->by_address, key, (void *)rule);
    return rule;
}
