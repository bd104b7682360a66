#include "lang/go_types.h"

#include "base/match.h"
#include "lang/go_descriptor.h"
#include "lang/go_runtime.h"

static void add_described(struct module *module, Dwarf_Die *die, struct table *types)
{
    uint64_t address = dwarf_tag(die) == DW_TAG_subprogram ? 0 : die_number(die, AT_GO_RUNTIME_TYPE, 0);
    if (!address)
        return;
    /* Early releases wrote the address, and later ones its offset among the types. */
    if (module->go->release >= 14 || address < module->go->types)
        address += module->go->types;
    struct type *type = type_read(&module->types, die);
    bool direct;
    if (type->kind != TYPE_OPAQUE && type->name &&
        go_descriptor_check(module, address, type->size, &direct)) {
        type->direct = direct;
        table_put(types, address, type);
    }
}

void go_dynamic_types_read(struct module *module, struct go_dynamic_types *out)
{
    if (!module->go)
        return;
    /* The linker gathers every type in the runtime's unit. */
    struct table types = {0};
    vec_each (unit, &module->debug->units)
        if (same(dwarf_diename(&unit->die), "runtime"))
            die_each_child (child, &unit->die)
                add_described(module, &child, &types);
    go_descriptors_complete(module, &types);
    for (const struct table_entry *entry = types.entries;
         types.count && entry < types.entries + types.capacity; entry++)
        if (entry->value)
            vec_push(out, (struct go_dynamic_type){entry->key, entry->value});
    table_free(&types);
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
    const struct member *values = group_array(group, type_member(group, "elems") ? "elems" : "values");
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

static bool read_chained(struct types *types, const struct type *header, const struct type *group,
                         struct go_map_layout *out)
{
    group = group ? group : pointed_to_by(types, header, "buckets");
    return offset_of(header, "count", &out->count) && offset_of(header, "flags", &out->chained.flags) &&
           offset_of(header, "B", &out->chained.log_groups) &&
           offset_of(header, "buckets", &out->chained.groups) &&
           offset_of(header, "oldbuckets", &out->chained.old_groups) &&
           offset_of(group, "overflow", &out->chained.overflow) && read_group(group, out);
}

static bool read_swiss(struct types *types, const struct type *header, const struct type *group,
                       struct go_map_layout *out)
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
           read_group(group ? group : pointed_to_by(types, groups->type, "data"), out);
}

bool go_map_layout_read(struct types *types, struct type *map, struct go_map_layout *out)
{
    const struct type *header = type_target(types, type_target(types, map));
    *out = (struct go_map_layout){.swiss = type_member(header, "dirPtr") != NULL};
    const struct type *group = map->rebuilt ? map->group : NULL;
    if (map->rebuilt && !group)
        return false;
    return out->swiss ? read_swiss(types, header, group, out) : read_chained(types, header, group, out);
}
