#include "binary/type_name.h"

enum {
    PART_LIMIT = 200
};

/* C puts part of a type before the declared name and part after it. `parts_left` bounds corrupt data. */
struct speller {
    struct text *out;
    int parts_left;
};

static void write_whole(struct speller *speller, Dwarf_Die *owner);

static bool binds_tighter_than_pointer(Dwarf_Die *pointer)
{
    Dwarf_Die target;
    if (!die_reference(pointer, DW_AT_type, &target))
        return false;
    return dwarf_tag(&target) == DW_TAG_array_type || dwarf_tag(&target) == DW_TAG_subroutine_type;
}

static bool ends_in_star(const struct text *out)
{
    return out->length && out->bytes[out->length - 1] == '*';
}

static const char *keyword_of(Dwarf_Die *die)
{
    if (dwarf_hasattr(die, AT_GO_RUNTIME_TYPE))
        return "";
    int tag = dwarf_tag(die);
    return tag == DW_TAG_structure_type     ? "struct "
           : tag == DW_TAG_union_type       ? "union "
           : tag == DW_TAG_enumeration_type ? "enum "
                                            : "";
}

static void write_before(struct speller *speller, Dwarf_Die *owner)
{
    Dwarf_Die die, inner;
    if (speller->parts_left-- <= 0 || !die_reference(owner, DW_AT_type, &die)) {
        text_add(speller->out, "void");
        return;
    }
    const char *name = dwarf_hasattr(&die, AT_GO_DICTIONARY_INDEX) ? NULL : dwarf_diename(&die);
    int tag = dwarf_tag(&die);
    if (name || *keyword_of(&die)) {
        text_format(speller->out, "%s%s", keyword_of(&die), name ? name : "{...}");
    } else if (tag == DW_TAG_pointer_type || tag == DW_TAG_reference_type ||
               tag == DW_TAG_rvalue_reference_type) {
        write_before(speller, &die);
        text_format(speller->out, "%s%s%s", ends_in_star(speller->out) ? "" : " ",
                    binds_tighter_than_pointer(&die) ? "(" : "",
                    tag == DW_TAG_pointer_type     ? "*"
                    : tag == DW_TAG_reference_type ? "&"
                                                   : "&&");
    } else {
        bool on_pointer = die_reference(&die, DW_AT_type, &inner) && dwarf_tag(&inner) == DW_TAG_pointer_type;
        if (!on_pointer)
            text_add(speller->out, tag == DW_TAG_const_type      ? "const "
                                   : tag == DW_TAG_volatile_type ? "volatile "
                                                                 : "");
        write_before(speller, &die);
    }
}

static void write_parameters(struct speller *speller, Dwarf_Die *function)
{
    const char *separator = "";
    text_char(speller->out, '(');
    die_each_child (child, function) {
        text_add(speller->out, separator);
        separator = ", ";
        if (dwarf_tag(&child) == DW_TAG_formal_parameter)
            write_whole(speller, &child);
        else
            text_add(speller->out, "...");
    }
    text_add(speller->out, *separator ? ")" : "void)");
}

static void write_after(struct speller *speller, Dwarf_Die *owner)
{
    Dwarf_Die die;
    if (speller->parts_left-- <= 0 || !die_reference(owner, DW_AT_type, &die) || dwarf_diename(&die) ||
        *keyword_of(&die))
        return;
    if (dwarf_tag(&die) == DW_TAG_subroutine_type) {
        write_parameters(speller, &die);
    } else if (dwarf_tag(&die) == DW_TAG_array_type) {
        die_each_child (range, &die) {
            uint64_t count =
                die_number(&range, DW_AT_count, die_number(&range, DW_AT_upper_bound, UINT64_MAX) + 1);
            text_format(speller->out, "[%.0lu]", count);
        }
    } else if (dwarf_tag(&die) == DW_TAG_pointer_type && binds_tighter_than_pointer(&die)) {
        text_char(speller->out, ')');
    }
    write_after(speller, &die);
}

static void write_whole(struct speller *speller, Dwarf_Die *owner)
{
    write_before(speller, owner);
    write_after(speller, owner);
}

void type_name_write(struct text *out, Dwarf_Die *owner)
{
    write_whole(&(struct speller){out, PART_LIMIT}, owner);
}
