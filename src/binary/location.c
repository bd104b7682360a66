#include "binary/location.h"

#include <string.h>

enum {
    STACK_LIMIT = 16
};

const char *absence_name(enum absence absence)
{
    static const char *const names[] = {
        [PRESENT] = "present",
        [OPTIMIZED_OUT] = "optimized out",
        [IN_FLOAT_REGISTER] = "float register",
        [UNREADABLE] = "unreadable",
        [NO_DEBUG_INFO] = "no debug info",
        [TOO_LARGE] = "too large",
    };
    return names[absence];
}

struct location location_from(struct arena *arena, struct piece_list *pieces)
{
    struct location location = {arena_copy(arena, pieces->items, vec_bytes(pieces)), pieces->count};
    vec_free(pieces);
    return location;
}

struct location location_absent(struct arena *arena, uint64_t size, enum absence absence)
{
    struct piece piece = {.size = size, .absence = absence};
    return (struct location){arena_copy(arena, &piece, sizeof piece), 1};
}

struct location location_in_memory(struct arena *arena, uint64_t size, struct term address)
{
    struct piece piece = {.size = size, .term = address, .in_memory = true};
    return (struct location){arena_copy(arena, &piece, sizeof piece), 1};
}

enum absence location_absence(const struct location *location)
{
    for (size_t i = 0; i < location->count; i++)
        if (location->pieces[i].absence != PRESENT && location->pieces[i].size)
            return location->pieces[i].absence;
    return PRESENT;
}

/* Runs a DWARF expression on terms instead of numbers. */
struct evaluator {
    const struct arch *arch;
    struct arena *arena;
    Dwarf_Attribute *attribute;
    Dwarf_Die *function;
    uint64_t size, offset;
    struct piece_list pieces;
    /* The piece being worked out: */
    struct term stack[STACK_LIMIT];
    size_t depth;
    bool is_value;
    Dwarf_Block literal;
    enum absence absence;
};

static void give_up(struct evaluator *evaluator, enum absence absence)
{
    if (evaluator->absence == PRESENT)
        evaluator->absence = absence;
}

static void push(struct evaluator *evaluator, struct term term)
{
    if (evaluator->depth == STACK_LIMIT || term.height > TERM_HEIGHT_LIMIT)
        give_up(evaluator, OPTIMIZED_OUT);
    else
        evaluator->stack[evaluator->depth++] = term;
}

static struct term pop(struct evaluator *evaluator)
{
    if (evaluator->depth)
        return evaluator->stack[--evaluator->depth];
    give_up(evaluator, OPTIMIZED_OUT);
    return (struct term){0};
}

static struct term constant(uint64_t value)
{
    return (struct term){.kind = TERM_CONSTANT, .addend = (int64_t)value};
}

static struct term plus(struct term term, uint64_t addend)
{
    term.addend = (int64_t)((uint64_t)term.addend + addend);
    return term;
}

static const struct term *keep(struct evaluator *evaluator, struct term term)
{
    return arena_copy(evaluator->arena, &term, sizeof term);
}

static void push_register(struct evaluator *evaluator, uint64_t number, uint64_t addend)
{
    uint8_t reg = evaluator->arch->dwarf_register(number);
    if (reg == REG_NONE)
        give_up(evaluator,
                evaluator->arch->is_dwarf_float_register(number) ? IN_FLOAT_REGISTER : OPTIMIZED_OUT);
    push(evaluator, term_register(reg, (int64_t)addend));
}

/* libdw refuses the block form that Go uses for expressions; a short one is encoded like the standard form.
 */
static Dwarf_Attribute *expression_attribute(Dwarf_Die *die, unsigned name, Dwarf_Attribute *attribute)
{
    if (!dwarf_attr(die, name, attribute))
        return NULL;
    if (attribute->form == DW_FORM_block1 && *attribute->valp < 0x80)
        attribute->form = DW_FORM_exprloc;
    return attribute;
}

static bool is_register(const Dwarf_Op *operation, uint64_t *number)
{
    *number = operation->atom == DW_OP_regx ? operation->number : (uint64_t)(operation->atom - DW_OP_reg0);
    return operation->atom == DW_OP_regx || (operation->atom >= DW_OP_reg0 && operation->atom <= DW_OP_reg31);
}

static const Dwarf_Op *only_operation(Dwarf_Attribute *attribute)
{
    Dwarf_Op *operations;
    size_t count;
    return attribute && dwarf_getlocation(attribute, &operations, &count) == 0 && count == 1 ? operations
                                                                                             : NULL;
}

static void push_frame_base(struct evaluator *evaluator, uint64_t addend)
{
    Dwarf_Attribute attribute;
    const Dwarf_Op *base =
        only_operation(expression_attribute(evaluator->function, DW_AT_frame_base, &attribute));
    uint64_t number;
    if (base && base->atom == DW_OP_call_frame_cfa)
        push(evaluator, term_cfa((int64_t)addend));
    else if (base && is_register(base, &number))
        push_register(evaluator, number, addend);
    else
        give_up(evaluator, OPTIMIZED_OUT);
}

/* At a function's entry, a register's value on entry is simply its value. */
static void push_entry_value(struct evaluator *evaluator, const Dwarf_Op *operation)
{
    Dwarf_Attribute inner;
    const Dwarf_Op *only =
        dwarf_getlocation_attr(evaluator->attribute, operation, &inner) == 0 ? only_operation(&inner) : NULL;
    uint64_t number;
    if (only && is_register(only, &number))
        push_register(evaluator, number, 0);
    else
        give_up(evaluator, OPTIMIZED_OUT);
}

static void push_indexed(struct evaluator *evaluator, const Dwarf_Op *operation)
{
    Dwarf_Attribute indexed;
    Dwarf_Addr address;
    if (dwarf_getlocation_attr(evaluator->attribute, operation, &indexed) == 0 &&
        dwarf_formaddr(&indexed, &address) == 0)
        push(evaluator, (struct term){.kind = TERM_LOAD_BIAS, .addend = (int64_t)address});
    else
        give_up(evaluator, OPTIMIZED_OUT);
}

static void operate(struct evaluator *evaluator, uint8_t operation, struct term right)
{
    struct term left = pop(evaluator);
    if (right.kind == TERM_CONSTANT && (operation == DW_OP_plus || operation == DW_OP_minus))
        push(evaluator,
             plus(left, operation == DW_OP_plus ? (uint64_t)right.addend : -(uint64_t)right.addend));
    else
        push(evaluator, (struct term){.kind = TERM_OPERATION,
                                      .operation = operation,
                                      .height = (uint8_t)(MAX(left.height, right.height) + 1),
                                      .left = keep(evaluator, left),
                                      .right = keep(evaluator, right)});
}

static void load(struct evaluator *evaluator, uint64_t size)
{
    struct term address = pop(evaluator);
    if (!size || size > 8)
        give_up(evaluator, OPTIMIZED_OUT);
    push(evaluator, (struct term){.kind = TERM_LOAD,
                                  .size = (uint8_t)size,
                                  .height = (uint8_t)(address.height + 1),
                                  .left = keep(evaluator, address)});
}

static void add_literal(struct piece_list *pieces, uint64_t offset, const uint8_t *bytes, uint64_t size)
{
    for (uint64_t at = 0; at < size; at += 8)
        vec_push(pieces, (struct piece){.offset = offset + at,
                                        .size = MIN(size - at, 8),
                                        .term = constant(load_unsigned(bytes + at, MIN(size - at, 8)))});
}

static void end_piece(struct evaluator *evaluator, uint64_t size)
{
    size = MIN(size, evaluator->size - evaluator->offset);
    struct piece piece = {.offset = evaluator->offset, .size = size, .in_memory = !evaluator->is_value};
    if (evaluator->literal.data && evaluator->literal.length >= size && evaluator->absence == PRESENT) {
        add_literal(&evaluator->pieces, piece.offset, evaluator->literal.data, size);
    } else if (size) {
        piece.term = pop(evaluator);
        if (evaluator->is_value && size > 8)
            give_up(evaluator, OPTIMIZED_OUT);
        piece.absence = evaluator->absence;
        vec_push(&evaluator->pieces, piece);
    }
    evaluator->offset += size;
    evaluator->depth = 0;
    evaluator->is_value = false;
    evaluator->literal.data = NULL;
    evaluator->absence = PRESENT;
}

static void step(struct evaluator *evaluator, const Dwarf_Op *operation)
{
    uint64_t number;
    if (is_register(operation, &number)) {
        push_register(evaluator, number, 0);
        evaluator->is_value = true;
        return;
    }
    switch (operation->atom) {
    case DW_OP_lit0 ... DW_OP_lit31:
        return push(evaluator, constant(operation->atom - DW_OP_lit0));
    case DW_OP_const1u ... DW_OP_consts:
        return push(evaluator, constant(operation->number));
    case DW_OP_breg0 ... DW_OP_breg31:
        return push_register(evaluator, operation->atom - DW_OP_breg0, operation->number);
    case DW_OP_bregx:
        return push_register(evaluator, operation->number, operation->number2);
    case DW_OP_fbreg:
        return push_frame_base(evaluator, operation->number);
    case DW_OP_call_frame_cfa:
        return push(evaluator, term_cfa(0));
    case DW_OP_addr:
        return push(evaluator, (struct term){.kind = TERM_LOAD_BIAS, .addend = (int64_t)operation->number});
    case DW_OP_addrx:
    case DW_OP_GNU_addr_index:
        return push_indexed(evaluator, operation);
    case DW_OP_entry_value:
    case DW_OP_GNU_entry_value:
        return push_entry_value(evaluator, operation);
    case DW_OP_deref:
        return load(evaluator, 8);
    case DW_OP_deref_size:
        return load(evaluator, operation->number);
    case DW_OP_plus_uconst:
        return operate(evaluator, DW_OP_plus, constant(operation->number));
    case DW_OP_not:
        return operate(evaluator, DW_OP_xor, constant(UINT64_MAX));
    case DW_OP_neg:
        return operate(evaluator, DW_OP_mul, constant(UINT64_MAX));
    case DW_OP_plus:
    case DW_OP_minus:
    case DW_OP_mul:
    case DW_OP_and:
    case DW_OP_or:
    case DW_OP_xor:
    case DW_OP_shl:
    case DW_OP_shr:
    case DW_OP_shra:
        return operate(evaluator, operation->atom, pop(evaluator));
    case DW_OP_stack_value:
        evaluator->is_value = true;
        return;
    case DW_OP_implicit_value:
        if (dwarf_getlocation_implicit_value(evaluator->attribute, operation, &evaluator->literal) != 0)
            give_up(evaluator, OPTIMIZED_OUT);
        return;
    case DW_OP_piece:
        return end_piece(evaluator, operation->number);
    case DW_OP_bit_piece:
        /* Nothing after a piece of this kind starts at a known byte. */
        give_up(evaluator, OPTIMIZED_OUT);
        return end_piece(evaluator, evaluator->size);
    case DW_OP_nop:
        return;
    default:
        return give_up(evaluator, OPTIMIZED_OUT);
    }
}

static struct location evaluate(struct evaluator *evaluator, const Dwarf_Op *operations, size_t count)
{
    for (size_t i = 0; i < count; i++)
        step(evaluator, &operations[i]);
    end_piece(evaluator, evaluator->size);
    return location_from(evaluator->arena, &evaluator->pieces);
}

static bool constant_location(struct arena *arena, Dwarf_Attribute *attribute, uint64_t size,
                              struct location *out)
{
    Dwarf_Block block;
    Dwarf_Word words[2];
    struct piece_list pieces = {0};
    if (dwarf_formblock(attribute, &block) == 0 && block.length >= size) {
        add_literal(&pieces, 0, block.data, size);
    } else if (size <= sizeof words && dwarf_formudata(attribute, &words[0]) == 0) {
        bool is_signed = attribute->form == DW_FORM_sdata || attribute->form == DW_FORM_implicit_const;
        words[1] = is_signed && (int64_t)words[0] < 0 ? UINT64_MAX : 0;
        add_literal(&pieces, 0, (const uint8_t *)words, size);
    } else {
        return false;
    }
    *out = location_from(arena, &pieces);
    return true;
}

bool location_first(struct debug *debug, struct arena *arena, Dwarf_Die *variable, Dwarf_Die *function,
                    uint64_t entry, uint64_t size, struct first_location *out)
{
    Dwarf_Attribute attribute;
    *out = (struct first_location){.start = entry};
    if (!expression_attribute(variable, DW_AT_location, &attribute))
        return dwarf_attr(variable, DW_AT_const_value, &attribute) &&
               constant_location(arena, &attribute, size, &out->location);
    out->listed = attribute.form != DW_FORM_exprloc && attribute.form != DW_FORM_block1;
    if (out->listed && !debug_sections_need(&debug->sections, DEBUG_LOCATIONS))
        return false;

    /* The first entry wins even if it is empty: gcc lists what a variable was before its first change so. */
    Dwarf_Op *operations, *best = NULL;
    size_t count, best_count = 0;
    Dwarf_Addr base, start, end;
    for (ptrdiff_t at = 0;
         (at = dwarf_getlocations(&attribute, at, &base, &start, &end, &operations, &count)) > 0;) {
        if (end < entry || (end == entry && start < entry) || (best && MAX(start, entry) >= out->start))
            continue;
        best = operations;
        best_count = count;
        out->start = MAX(start, entry);
    }
    if (!best || !best_count)
        return false;
    struct evaluator evaluator = {.arch = debug->image->arch,
                                  .arena = arena,
                                  .attribute = &attribute,
                                  .function = function,
                                  .size = size};
    out->location = evaluate(&evaluator, best, best_count);
    return true;
}
