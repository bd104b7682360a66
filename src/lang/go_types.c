#include "lang/go_types.h"

#include "base/match.h"
#include "lang/go_runtime.h"

/* The start of a type's descriptor. The compiler, the linker and reflect all depend on it. */
enum {
    DESCRIPTOR_FLAGS = 20,
    DESCRIPTOR_KIND = 23,
    DESCRIPTOR_NAME = 40,
    DESCRIPTOR_SIZE = 48,
    FLAG_EXTRA_STAR = 2,
    DIRECT_IN_INTERFACE = 32, /* in the kind or, in later releases, the flags */
    NAME_LIMIT = 1024,
};

static void add_dynamic_type(struct module *module, Dwarf_Die *die, struct go_dynamic_types *out)
{
    uint64_t address = dwarf_tag(die) == DW_TAG_subprogram ? 0 : die_number(die, AT_GO_RUNTIME_TYPE, 0);
    if (!address)
        return;
    /* Early releases wrote the address, and later ones its offset among the types. */
    if (module->go->release >= 14 || address < module->go->types)
        address += module->go->types;
    const uint8_t *descriptor = image_bytes(module->image, address, DESCRIPTOR_SIZE);
    if (!descriptor)
        return;
    struct type *type = type_read(&module->types, die);
    if (type->kind == TYPE_OPAQUE || !type->name || type->size != load_unsigned(descriptor, 8))
        return;
    type->direct =
        type->size == 8 && (descriptor[DESCRIPTOR_FLAGS] | descriptor[DESCRIPTOR_KIND]) & DIRECT_IN_INTERFACE;
    vec_push(out, (struct go_dynamic_type){address, type});
}

void go_dynamic_types_read(struct module *module, struct go_dynamic_types *out)
{
    /* The linker gathers every type in the runtime's unit. */
    vec_each (unit, &module->debug->units)
        if (module->go && same(dwarf_diename(&unit->die), "runtime"))
            die_each_child (child, &unit->die)
                add_dynamic_type(module, &child, out);
}

bool go_descriptor_name(const struct module *module, uint64_t address, struct text *out)
{
    const uint8_t *descriptor = module->go ? image_bytes(module->image, address, DESCRIPTOR_SIZE) : NULL;
    if (!descriptor)
        return false;
    size_t available;
    const uint8_t *name = image_rest(
        module->image, module->go->types + load_unsigned(descriptor + DESCRIPTOR_NAME, 4), &available);
    if (available < 3)
        return false;
    /* After a byte of flags comes the length: two bytes, or, from the register ABI on, a varint. */
    size_t start = 3, length = (size_t)name[1] << 8 | name[2];
    if (module->go->register_abi) {
        start = name[1] & 0x80 ? 3 : 2;
        length = name[1] & 0x80 ? (name[1] & 0x7fU) | (size_t)name[2] << 7 : name[1];
    }
    if (!length || length > NAME_LIMIT || length > available - start)
        return false;
    size_t skipped = descriptor[DESCRIPTOR_FLAGS] & FLAG_EXTRA_STAR ? 1 : 0;
    text_append(out, name + start + skipped, length - skipped);
    return true;
}

static bool offset_of(const struct type *type, const char *name, uint64_t *offset)
{
    const struct member *member = type_member(type, name);
    *offset = member ? member->offset : 0;
    return member != NULL;
}

static struct type *pointed_to_by(struct types *types, const struct type *type, const char *name)
{
    const struct member *member = type_member(type, name);
    return member && member->type->kind == TYPE_POINTER ? type_target(types, member->type) : NULL;
}

bool go_method_table_type_offset(struct types *types, struct type *interface, uint64_t *offset)
{
    const struct type *table = pointed_to_by(types, type_target(types, interface), "tab");
    return offset_of(table, "_type", offset) || offset_of(table, "Type", offset);
}

static const struct member *group_array(const struct type *group, const char *name)
{
    const struct member *member = type_member(group, name);
    return member && member->type->kind == TYPE_ARRAY && member->type->count == GO_GROUP_ENTRIES ? member
                                                                                                 : NULL;
}

/* A group holds either eight pairs, or eight keys and then eight values. */
static bool read_group(const struct type *group, struct go_map_layout *out)
{
    const struct member *pairs = group_array(group, "slots"), *keys = group_array(group, "keys");
    const struct member *values = group_array(group, out->swiss ? "elems" : "values");
    const struct type *pair = pairs ? pairs->type->target : NULL;
    const struct member *key = type_member(pair, "key"), *value = type_member(pair, "elem");
    if (pairs && key && value) {
        out->key = key->type;
        out->value = value->type;
        out->first_key = pairs->offset + key->offset;
        out->first_value = pairs->offset + value->offset;
        out->key_stride = out->value_stride = pair->size;
    } else if (keys && values) {
        out->key = keys->type->target;
        out->value = values->type->target;
        out->first_key = keys->offset;
        out->first_value = values->offset;
        out->key_stride = out->key->size;
        out->value_stride = out->value->size;
    } else {
        return false;
    }
    out->group_size = group->size;
    return true;
}

static bool read_chained(struct types *types, const struct type *header, struct go_map_layout *out)
{
    const struct type *group = pointed_to_by(types, header, "buckets");
    return offset_of(header, "count", &out->count) && offset_of(header, "flags", &out->chained.flags) &&
           offset_of(header, "B", &out->chained.log_groups) &&
           offset_of(header, "buckets", &out->chained.groups) &&
           offset_of(header, "oldbuckets", &out->chained.old_groups) &&
           offset_of(group, "overflow", &out->chained.overflow) && read_group(group, out);
}

static bool read_swiss(struct types *types, const struct type *header, struct go_map_layout *out)
{
    struct type *entry = pointed_to_by(types, header, "dirPtr");
    const struct member *groups = entry ? type_member(type_target(types, entry), "groups") : NULL;
    if (!groups || !offset_of(groups->type, "data", &out->tables.groups) ||
        !offset_of(groups->type, "lengthMask", &out->tables.last_group))
        return false;
    out->tables.groups += groups->offset;
    out->tables.last_group += groups->offset;
    return offset_of(header, "used", &out->count) && offset_of(header, "dirPtr", &out->tables.directory) &&
           offset_of(header, "dirLen", &out->tables.directory_length) &&
           read_group(pointed_to_by(types, groups->type, "data"), out);
}

bool go_map_layout_read(struct types *types, struct type *map, struct go_map_layout *out)
{
    const struct type *header = type_target(types, type_target(types, map));
    *out = (struct go_map_layout){.swiss = type_member(header, "dirPtr") != NULL};
    return out->swiss ? read_swiss(types, header, out) : read_chained(types, header, out);
}
