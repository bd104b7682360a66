/* The walk only gathers entries into a chunk. What they point to is captured afterwards, so that no register
 * has to survive a map within a map. */
#include "plan/go_map.h"

#include "lang/go_types.h"

enum {
    SCRATCH = VM_FIRST_TEMPORARY,
    HEADER,
    WANTED,   /* entries still to find */
    PATIENCE, /* groups still to look at: a large map may be nearly empty, or garbage */
    GROUP,
    GROUPS_LEFT,
    CONTROL,
    KEY,
    VALUE,
    /* Chained maps: */
    NEXT_GROUP,
    NEW_GROUPS,
    NEW_GROUP_COUNT,
    /* Swiss maps: */
    DIRECTORY,
    TABLES_LEFT,
    LAST_TABLE,
};

enum {
    LEAST_CHAINED_HASH = 5, /* smaller control bytes mark a cell as empty or moved */
    SAME_SIZE_GROWTH = 8,
    LARGEST_ENTRY = 1024,
    SEARCHED_GROUPS = 600,
};

#define SWISS_EMPTY_BITS UINT64_C(0x8080808080808080)

struct walk {
    struct code *code;
    struct go_map_layout layout;
    struct label close; /* the walk is over */
    struct label *unreadable, *impatient;
    const struct go_map_search *search; /* NULL when entries are gathered */
    struct label found;
};

static void add(struct walk *walk, uint8_t reg, uint64_t amount)
{
    emit_move(walk->code, reg, in_register(reg, amount));
}

/* Takes one from the counter, or leaves for `exhausted`. */
static void count_down(struct walk *walk, uint8_t counter, struct label *exhausted)
{
    emit_branch(walk->code, VM_JUMP_EQUAL, counter, immediate(0), exhausted);
    add(walk, counter, UINT64_MAX);
}

static void load(struct walk *walk, uint8_t reg, uint8_t base, uint64_t offset, uint32_t size)
{
    emit_load(walk->code, reg, in_register(base, offset), size, walk->unreadable);
}

static void scan_group(struct walk *walk)
{
    struct code *code = walk->code;
    const struct go_map_layout *layout = &walk->layout;
    struct label cell = {0}, next = {0};
    count_down(walk, PATIENCE, walk->impatient);
    load(walk, CONTROL, GROUP, 0, GO_GROUP_ENTRIES);
    if (layout->swiss) {
        emit_calculation(code, VM_AND, CONTROL, CONTROL, immediate(SWISS_EMPTY_BITS));
        emit_calculation(code, VM_XOR, CONTROL, CONTROL, immediate(SWISS_EMPTY_BITS));
    }
    emit_move(code, KEY, in_register(GROUP, layout->first_key));
    emit_move(code, VALUE, in_register(GROUP, layout->first_value));
    place_label(code, &cell);
    emit_calculation(code, VM_AND, SCRATCH, CONTROL, immediate(0xff));
    emit_branch(code, VM_JUMP_BELOW, SCRATCH, immediate(layout->swiss ? 1 : LEAST_CHAINED_HASH), &next);
    if (walk->search) {
        struct label unequal = {0};
        walk->search->compare(walk->search->context, KEY, &unequal);
        emit_jump(code, &walk->found);
        place_label(code, &unequal);
    } else {
        emit_append(code, in_register(KEY, 0), layout->key->size, &walk->close);
        emit_append(code, in_register(VALUE, 0), layout->value->size, &walk->close);
    }
    add(walk, WANTED, UINT64_MAX);
    emit_branch(code, VM_JUMP_EQUAL, WANTED, immediate(0), &walk->close);
    place_label(code, &next);
    emit_calculation(code, VM_SHIFT_RIGHT, CONTROL, CONTROL, immediate(8));
    add(walk, KEY, layout->key_stride);
    add(walk, VALUE, layout->value_stride);
    emit_branch(code, VM_JUMP_UNEQUAL, CONTROL, immediate(0), &cell);
}

/* While a map grows, each entry is in the old groups or in the new ones, and never counts in both. */
static void walk_chained(struct walk *walk)
{
    struct code *code = walk->code;
    const struct go_map_layout *layout = &walk->layout;
    struct label next_group = {0}, chain = {0}, next_array = {0};
    load(walk, NEW_GROUPS, HEADER, layout->chained.groups, 8);
    load(walk, SCRATCH, HEADER, layout->chained.log_groups, 1);
    emit_move(code, NEW_GROUP_COUNT, immediate(1));
    emit_calculation(code, VM_SHIFT_LEFT, NEW_GROUP_COUNT, NEW_GROUP_COUNT, in_register(SCRATCH, 0));
    load(walk, NEXT_GROUP, HEADER, layout->chained.old_groups, 8);
    emit_branch(code, VM_JUMP_EQUAL, NEXT_GROUP, immediate(0), &next_array);
    emit_move(code, GROUPS_LEFT, in_register(NEW_GROUP_COUNT, 0));
    load(walk, SCRATCH, HEADER, layout->chained.flags, 1);
    emit_calculation(code, VM_AND, SCRATCH, SCRATCH, immediate(SAME_SIZE_GROWTH));
    emit_branch(code, VM_JUMP_UNEQUAL, SCRATCH, immediate(0), &next_group);
    emit_calculation(code, VM_SHIFT_RIGHT, GROUPS_LEFT, GROUPS_LEFT, immediate(1));

    place_label(code, &next_group);
    count_down(walk, GROUPS_LEFT, &next_array);
    emit_move(code, GROUP, in_register(NEXT_GROUP, 0));
    add(walk, NEXT_GROUP, layout->group_size);
    place_label(code, &chain);
    scan_group(walk);
    load(walk, GROUP, GROUP, layout->chained.overflow, 8);
    emit_branch(code, VM_JUMP_UNEQUAL, GROUP, immediate(0), &chain);
    emit_jump(code, &next_group);

    place_label(code, &next_array);
    emit_move(code, NEXT_GROUP, in_register(NEW_GROUPS, 0));
    emit_move(code, GROUPS_LEFT, in_register(NEW_GROUP_COUNT, 0));
    emit_move(code, NEW_GROUPS, immediate(0));
    emit_branch(code, VM_JUMP_UNEQUAL, NEXT_GROUP, immediate(0), &next_group);
}

/* A small map's directory is its one group. Otherwise it lists tables, each in one or more places in a row.
 */
static void walk_swiss(struct walk *walk)
{
    struct code *code = walk->code;
    const struct go_map_layout *layout = &walk->layout;
    struct label next_table = {0}, next_group = {0};
    load(walk, DIRECTORY, HEADER, layout->tables.directory, 8);
    load(walk, TABLES_LEFT, HEADER, layout->tables.directory_length, 8);
    emit_move(code, LAST_TABLE, immediate(0));
    emit_move(code, GROUP, in_register(DIRECTORY, 0));
    emit_move(code, GROUPS_LEFT, immediate(1));
    emit_branch(code, VM_JUMP_EQUAL, TABLES_LEFT, immediate(0), &next_group);

    place_label(code, &next_table);
    count_down(walk, TABLES_LEFT, &walk->close);
    count_down(walk, PATIENCE, walk->impatient);
    load(walk, SCRATCH, DIRECTORY, 0, 8);
    add(walk, DIRECTORY, 8);
    emit_branch(code, VM_JUMP_EQUAL, SCRATCH, in_register(LAST_TABLE, 0), &next_table);
    emit_move(code, LAST_TABLE, in_register(SCRATCH, 0));
    load(walk, GROUP, LAST_TABLE, layout->tables.groups, 8);
    load(walk, GROUPS_LEFT, LAST_TABLE, layout->tables.last_group, 8);
    add(walk, GROUPS_LEFT, 1);

    place_label(code, &next_group);
    count_down(walk, GROUPS_LEFT, &next_table);
    scan_group(walk);
    add(walk, GROUP, layout->group_size);
    emit_jump(code, &next_group);
}

uint8_t go_map_search(struct code *code, const struct go_map_search *search)
{
    struct walk walk = {code, *search->layout, .unreadable = search->unreadable,
                        .impatient = search->too_large, .search = search};
    emit_move(code, HEADER, in_register(search->header, 0));
    emit_branch(code, VM_JUMP_EQUAL, HEADER, immediate(0), search->missing);
    load(&walk, WANTED, HEADER, walk.layout.count, 8);
    emit_branch(code, VM_JUMP_EQUAL, WANTED, immediate(0), search->missing);
    emit_move(code, PATIENCE, immediate(SEARCHED_GROUPS));
    (walk.layout.swiss ? walk_swiss : walk_chained)(&walk);
    place_label(code, &walk.close);
    emit_jump(code, search->missing);
    place_label(code, &walk.found);
    return VALUE;
}

static struct type *entry_type(struct types *types, const struct go_map_layout *layout)
{
    struct member members[] = {{.type = layout->key},
                               {.type = layout->value, .offset = align_up(layout->key->size, 8)}};
    return types_add(types, &(struct type){
                                .kind = TYPE_STRUCT,
                                .size = members[1].offset + align_up(layout->value->size, 8),
                                .count = COUNT_OF(members),
                                .members = arena_copy(&types->arena, members, sizeof members),
                                .indirect = layout->key->indirect || layout->value->indirect,
                            });
}

void go_map_capture(struct routines *routines, struct type *map)
{
    struct types *types = &routines->module->module->types;
    struct walk walk = {.code = &routines->plan->code};
    struct code *code = walk.code;
    walk.unreadable = walk.impatient = &walk.close;
    if (!go_map_layout_read(types, map, &walk.layout) ||
        walk.layout.key->size + walk.layout.value->size > LARGEST_ENTRY)
        return;
    struct type *entry = entry_type(types, &walk.layout);
    table_put(&routines->module->stored_as, map->id, entry);

    const uint32_t items = routines->plan->limits.items;
    struct label readable = {0}, unreadable = {0}, few = {0}, done = {0};
    emit(code, (struct vm_instruction){.operation = VM_GET, .a = HEADER});
    emit_branch(code, VM_JUMP_EQUAL, HEADER, immediate(0), &done);
    emit_load(code, WANTED, in_register(HEADER, walk.layout.count), 8, &unreadable);
    emit_jump(code, &readable);
    place_label(code, &unreadable);
    emit_to(code, &done, (struct vm_instruction){.operation = VM_OPEN, .tag = map->id});
    emit(code, (struct vm_instruction){.operation = VM_CLOSE});
    emit_jump(code, &done);

    place_label(code, &readable);
    emit_to(code, &done,
            (struct vm_instruction){.operation = VM_OPEN, .b = WANTED, .flags = VM_COUNTED, .tag = map->id});
    emit_branch(code, VM_JUMP_BELOW, WANTED, immediate(items), &few);
    emit_move(code, WANTED, immediate(items));
    place_label(code, &few);
    emit_branch(code, VM_JUMP_EQUAL, WANTED, immediate(0), &walk.close);
    emit_move(code, PATIENCE, immediate(256 + 4 * (uint64_t)items));
    if (walk.layout.swiss)
        walk_swiss(&walk);
    else
        walk_chained(&walk);
    place_label(code, &walk.close);
    emit_to(
        code, routines_label(routines, entry),
        (struct vm_instruction){.operation = VM_CLOSE, .size = (uint32_t)entry->size, .flags = VM_COUNTED});
    place_label(code, &done);
}
