/* Looking a key up in a Go map. As in Go, a missing one gives the zero value. */
#include "plan/question/compiler.h"

enum {
    LARGEST_VALUE = 128
};

struct comparison {
    struct scope *scope;
    const struct node *node;
    const struct go_map_layout *layout;
    struct result *key;
    struct operand length; /* of a string */
    bool ok;
};

static void compare_key(void *context, uint8_t address, struct label *unequal)
{
    struct comparison *comparison = context;
    struct scope *scope = comparison->scope;
    struct result candidate =
        object_at(scope, comparison->node, comparison->layout->key, in_register(address, 0), true);
    if (candidate.type->kind == TYPE_STRING) {
        emit_branch(scope->code, VM_JUMP_UNEQUAL,
                    register_with(scope, object_read(scope, &candidate, WORD, WORD)), comparison->length,
                    unequal);
        comparison->ok = to_string(scope, &candidate, comparison->key->shape.size) &&
                         compare_strings(scope, &candidate, comparison->key, immediate(INT32_MAX), unequal);
    } else if ((comparison->ok = to_integer(scope, &candidate))) {
        emit_branch(scope->code, VM_JUMP_UNEQUAL, register_with(scope, candidate.operand),
                    comparison->key->operand, unequal);
    }
}

static struct location in_registers(struct scope *scope, uint32_t offset, uint64_t size)
{
    struct piece_list pieces = {0};
    for (uint32_t at = 0; at < size; at += WORD)
        vec_push(&pieces,
                 (struct piece){.offset = at,
                                .size = MIN(size - at, WORD),
                                .term = {.kind = TERM_MACHINE, .reg = get_word(scope, offset + at).reg}});
    return location_from(scope->compiler->arena, &pieces);
}

bool go_map_lookup(struct scope *scope, const struct node *node, struct result *map, struct result *key)
{
    struct go_map_layout layout;
    if (!go_map_layout_read(types_for(scope, map), map->type, &layout) || layout.value->size > LARGEST_VALUE)
        return refuse(scope, node, "glim does not know the layout of this map");
    bool by_string = layout.key->kind == TYPE_STRING;
    if (!by_string && (layout.key->kind > TYPE_POINTER || layout.key->kind == TYPE_FLOAT))
        return refuse(scope, node, "only maps with string, integer or pointer keys can be indexed");
    if (by_string ? !to_string(scope, key, scope->compiler->plan->limits.string) : !to_integer(scope, key))
        return false;
    struct comparison comparison = {
        scope, node, &layout, key, by_string ? string_length(scope, key) : immediate(0), false};
    struct label missing = {0}, done = {0};
    uint32_t size = (uint32_t)layout.value->size, copy = new_scratch(scope, MAX(size, WORD));
    struct label *unreadable = on_failure(scope, node, FAILED_READ);
    uint8_t value = go_map_search(
        scope->code,
        &(struct go_map_search){&layout, register_with(scope, object_read(scope, map, 0, WORD)), compare_key,
                                &comparison, &missing, unreadable, on_failure(scope, node, FAILED_SEARCH)});
    emit_to(scope->code, unreadable,
            (struct vm_instruction){.operation = VM_READ,
                                    .b = register_with(scope, immediate(size)),
                                    .c = value,
                                    .offset = copy,
                                    .size = size});
    emit_jump(scope->code, &done);
    place_label(scope->code, &missing);
    move_bytes(scope, copy, 0, size);
    place_label(scope->code, &done);
    *map = (struct result){.kind = RESULT_OBJECT,
                           .node = node,
                           .shape.from_source = true,
                           .type = layout.value,
                           .location = in_registers(scope, copy, size)};
    return comparison.ok;
}
