#include "binary/location.h"

#include "binary/pieces.h"
#include "binary/term.h"

const char *absence_name(enum absence absence)
{
    static const char *const names[] = {
        [PRESENT] = "present",
        [OPTIMIZED_OUT] = "optimized out",
        [IN_FLOAT_REGISTER] = "float register",
        [UNREADABLE] = "unreadable",
        [NO_DEBUG_INFO] = "no debug info",
        [TOO_LARGE] = "too large",
        [NOT_SUPPORTED] = "not supported",
        [NOT_PERMITTED] = "not permitted",
        [NOT_COUNTED] = "not counted",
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

static bool is_list(const Dwarf_Attribute *attribute)
{
    return attribute->form != DW_FORM_exprloc && attribute->form != DW_FORM_block1;
}

/* gcc lists, apart from the locations, the views at which each starts and ends. */
static struct dwarf_bytes views_of(Dwarf_Die *variable)
{
    Dwarf_Attribute attribute;
    Dwarf_Half version;
    uint8_t offset_size;
    if (!dwarf_attr(variable, DW_AT_GNU_locviews, &attribute) || attribute.form != DW_FORM_sec_offset ||
        dwarf_cu_info(attribute.cu, &version, NULL, NULL, NULL, NULL, NULL, &offset_size) != 0)
        return (struct dwarf_bytes){0};
    return dwarf_bytes_of(attribute.cu, version >= 5 ? "loclists" : "loc",
                          load_unsigned(attribute.valp, offset_size));
}

static bool same_operations(struct expression a, struct expression b)
{
    for (size_t i = 0; i < a.count && a.count == b.count; i++)
        if (a.operations[i].atom != b.operations[i].atom ||
            a.operations[i].number != b.operations[i].number ||
            a.operations[i].number2 != b.operations[i].number2)
            return false;
    return a.count == b.count;
}

/* The expression that holds at the viewpoint. It is empty if there is none. */
static struct expression choose(const struct viewpoint *from, Dwarf_Die *die, Dwarf_Attribute *attribute,
                                struct sighting *out)
{
    struct expression chosen = {0}, last = {0};
    out->listed = is_list(attribute);
    if (out->listed && !debug_sections_need(&from->debug->sections, DEBUG_LOCATIONS))
        return chosen;
    struct dwarf_bytes views = views_of(die);
    struct moment now = from->moment, start, end;
    now.view = views.at ? now.view : LAST_VIEW;
    Dwarf_Op *operations;
    size_t count;
    Dwarf_Addr base;
    for (ptrdiff_t at = 0;
         !(chosen.count && last.count) && (at = dwarf_getlocations(attribute, at, &base, &start.address,
                                                                   &end.address, &operations, &count)) > 0;) {
        start.view = (uint32_t)dwarf_bytes_leb(&views, false);
        end.view = (uint32_t)dwarf_bytes_leb(&views, false);
        if (!chosen.count && !moment_precedes(now, start) && moment_precedes(now, end)) {
            chosen = (struct expression){attribute, operations, count};
            out->start = start.address;
        }
        if (!last.count && start.address <= now.address && now.address < end.address)
            last = (struct expression){attribute, operations, count};
    }
    out->fleeting = last.count && !same_operations(chosen, last);
    out->is_last_seen = !last.count;
    return chosen;
}

static const struct term *term_of(const struct viewpoint *from, struct expression expression)
{
    struct outcome outcome = expression_run(from, expression);
    bool known = outcome.piece.absence == PRESENT && !outcome.literal.data;
    return known ? arena_copy(from->arena, &outcome.piece.term, sizeof outcome.piece.term) : NULL;
}

static const struct term *cfa_by(const struct viewpoint *from, Dwarf_CFI *table)
{
    Dwarf_Frame *frame = NULL;
    Dwarf_Op *operations;
    size_t count;
    if (!table || dwarf_cfi_addrframe(table, from->moment.address, &frame) != 0)
        return NULL;
    const struct term *cfa = dwarf_frame_cfa(frame, &operations, &count) == 0
                                 ? term_of(from, (struct expression){NULL, operations, count})
                                 : NULL;
    free(frame);
    return cfa;
}

static const struct term *frame_base_of(const struct viewpoint *from, Dwarf_Die *function)
{
    Dwarf_Attribute attribute;
    struct sighting ignored;
    if (!expression_attribute(function, DW_AT_frame_base, &attribute))
        return NULL;
    return term_of(from, choose(from, function, &attribute, &ignored));
}

void viewpoint_find_frame(struct viewpoint *from, Dwarf_Die *function)
{
    struct debug *debug = from->debug;
    if (!from->cfa)
        from->cfa = cfa_by(from, debug->frames);
    if (!from->cfa && debug_sections_need(&debug->sections, DEBUG_FRAMES))
        from->cfa = cfa_by(from, dwarf_getcfi(debug->dwarf));
    from->frame_base = frame_base_of(from, function);
}

bool location_at(const struct viewpoint *from, Dwarf_Die *variable, uint64_t size, struct sighting *out)
{
    Dwarf_Attribute attribute;
    *out = (struct sighting){0};
    if (!expression_attribute(variable, DW_AT_location, &attribute))
        return dwarf_attr(variable, DW_AT_const_value, &attribute) &&
               pieces_of_constant(from->arena, &attribute, size, &out->location);
    const struct expression expression = choose(from, variable, &attribute, out);
    if (!expression.count)
        return false;
    const Dwarf_Op *first = expression.operations;
    out->is_implicit_pointer =
        expression.count == 1 && !first->number2 &&
        (first->atom == DW_OP_implicit_pointer || first->atom == DW_OP_GNU_implicit_pointer) &&
        dwarf_getlocation_die(&attribute, first, &out->target) == 0;
    for (size_t i = 0; i < expression.count; i++)
        out->stated_size += first[i].atom == DW_OP_piece ? MIN(first[i].number, size + 1) : 0;
    out->location = pieces_of_expression(from, expression, size);
    return true;
}

bool location_first(struct debug *debug, struct arena *arena, Dwarf_Die *variable, Dwarf_Die *function,
                    uint64_t entry, uint64_t size, struct first_location *out)
{
    Dwarf_Attribute attribute;
    *out = (struct first_location){.start = entry};
    if (!expression_attribute(variable, DW_AT_location, &attribute))
        return dwarf_attr(variable, DW_AT_const_value, &attribute) &&
               pieces_of_constant(arena, &attribute, size, &out->location);
    out->listed = is_list(&attribute);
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
    const struct term cfa = term_cfa(0);
    struct viewpoint from = {debug, arena, {out->start, LAST_VIEW}, .at_entry = true, .cfa = &cfa};
    from.frame_base = frame_base_of(&from, function);
    out->location = pieces_of_expression(&from, (struct expression){&attribute, best, best_count}, size);
    /* What the code does to float registers is not followed. */
    for (size_t i = 0; out->start != entry && i < out->location.count; i++)
        out->location.pieces[i].float_at = 0;
    return true;
}
