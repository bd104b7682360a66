/* A digest's flame graphs: those of its events, and one for each map that has stacks as keys. */
#include "view/digest/parts.h"
#include "view/ranking.h"
#include "view/script_values.h"

static const char *without_offset(struct arena *arena, const char *frame)
{
    const char *plus = strrchr(frame, '+');
    return plus && plus[1] && !plus[1 + strspn(plus + 1, "0123456789")]
               ? arena_string(arena, frame, (size_t)(plus - frame))
               : frame;
}

static void add_stacks(struct call_stack *stack, struct arena *arena, const struct value *key, bool of_kernel)
{
    for (const struct value *part = key; part; part = part->next)
        for (const struct value *frame =
                 part->kind == VALUE_STACK && part->in_kernel == of_kernel ? part->first : NULL;
             frame; frame = frame->next)
            if (frame->kind == VALUE_NAME)
                vec_push(&stack->frames,
                         (struct call_frame){without_offset(arena, frame->label), .in_kernel = of_kernel});
}

/* The rest of the key, such as the thread's name, is the outermost frame. */
static void add_label(struct call_stack *stack, struct arena *arena, const struct value *key)
{
    CLEANUP(text_free) struct text label = {0};
    for (const struct value *part = key; part; part = part->next) {
        if (part->kind == VALUE_STACK)
            continue;
        text_add(&label, label.length ? ", " : "");
        script_write_value(&label, part, (struct spelling){.escapes = true});
    }
    if (label.length)
        vec_push(&stack->frames,
                 (struct call_frame){.function = arena_string(arena, label.bytes, label.length)});
}

static bool has_stack(const struct value *key)
{
    return key && (key->kind == VALUE_STACK || has_stack(key->next));
}

static void add_answer(struct stack_tree *tree, const struct answer *answer)
{
    CLEANUP(arena_free) struct arena arena = {0};
    struct call_stack stack = {0};
    const enum map_kind kind = answer->map->kind;
    for (size_t i = 0; i < answer->count && has_stack(answer->entries[i].key); i++) {
        const struct answer_entry *entry = &answer->entries[i];
        const struct value amount = kind == MAP_AVG || kind == MAP_STATS ? entry_total(answer->map, entry)
                                                                         : entry_value(answer->map, entry, 0);
        if (kind == MAP_MIN || kind == MAP_MAX || !value_is_integer(&amount) || value_as_real(&amount) <= 0)
            continue;
        arena_reset(&arena);
        stack.frames.count = 0;
        add_stacks(&stack, &arena, entry->key, true);
        add_stacks(&stack, &arena, entry->key, false);
        add_label(&stack, &arena, entry->key);
        stack_tree_add(tree, &stack, amount.number, 0);
    }
    vec_free(&stack.frames);
}

void digest_each_flame(const struct digest *digest,
                       void (*visit)(void *context, const struct digest_flame *flame), void *context)
{
    const struct digest_flame own[] = {{"cpu", FLAME_SAMPLES, &digest->trees[TREE_CPU]},
                                       {"off-cpu", FLAME_NANOSECONDS, &digest->trees[TREE_OFF_CPU]},
                                       {"stacks", FLAME_COUNT, &digest->trees[TREE_OF_EVENTS]}};
    for (size_t i = 0; i < COUNT_OF(own); i++)
        if (own[i].tree->amount)
            visit(context, &own[i]);
    for (size_t i = 0; digest->has_stack_keys && i < digest_map_count(digest); i++) {
        CLEANUP(arena_free) struct arena arena = {0};
        CLEANUP(stack_tree_free) struct stack_tree tree = {0};
        const struct answer answer = digest_map(digest, i, &arena).answer;
        add_answer(&tree, &answer);
        if (tree.amount)
            visit(context, &(struct digest_flame){answer.map->name, FLAME_COUNT, &tree});
    }
}
