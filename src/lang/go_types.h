/* Go's run-time types, which interfaces and dictionaries point to, and the layout of its maps. */
#pragma once

#include "lang/module.h"

struct go_dynamic_type {
    uint64_t address; /* of its descriptor */
    struct type *type;
};

struct go_dynamic_types {
    VEC_FIELDS(struct go_dynamic_type);
};

/* Lists the run-time types, and sets their `direct`. */
void go_dynamic_types_read(struct module *module, struct go_dynamic_types *out);
/* Where the method table of a non-empty interface holds the type. */
bool go_method_table_type_offset(struct types *types, struct type *interface, uint64_t *offset);

/* Both kinds of map keep entries in groups of eight, behind eight control bytes. */
enum {
    GO_GROUP_ENTRIES = 8
};

struct go_map_layout {
    bool swiss;
    struct type *key, *value;
    uint64_t group_size, first_key, key_stride, first_value, value_stride;
    uint64_t count; /* this and what follows are offsets in the header, but where noted */
    union {
        struct {
            uint64_t flags, log_groups, groups, old_groups;
            uint64_t overflow; /* in a group */
        } chained;
        struct {
            uint64_t directory, directory_length;
            uint64_t groups, last_group; /* in a table */
        } tables;
    };
};

/* False for a layout that glim does not know. */
bool go_map_layout_read(struct types *types, struct type *map, struct go_map_layout *out);
