#include "event/stack_tree.h"

#include "base/match.h"

enum {
    MOST_NODES = 384 * 1024,
    MOST_FRAMES = 96 * 1024,
    MOST_NAME_BYTES = 12 * 1024 * 1024,
    NO_INDEX = 0,
};

/* The tables hold indices plus one. */
static uint32_t index_at(const struct table *table, uint64_t key)
{
    return (uint32_t)(uintptr_t)table_get(table, key);
}

static uint32_t enter(struct table *table, uint64_t key, size_t count)
{
    table_put(table, key, (void *)(uintptr_t)count);
    return (uint32_t)count;
}

static bool is_alike(const struct call_frame *a, const struct call_frame *b)
{
    return a->line == b->line && a->inlined == b->inlined && a->in_kernel == b->in_kernel &&
           same(a->function, b->function) && (a->file == b->file || (a->file && same(a->file, b->file)));
}

static const char *keep(struct stack_tree *tree, const char *name)
{
    tree->name_bytes += name ? strlen(name) : 0;
    return name ? arena_string(&tree->arena, name, strlen(name)) : NULL;
}

static uint32_t find_frame(struct stack_tree *tree, const struct call_frame *frame, bool may_add)
{
    uint64_t key = hash_string(frame->function) + ((uint64_t)frame->line << 8) * 0x9e3779b1U;
    for (uint32_t found; (found = index_at(&tree->frame_index, key)); key++)
        if (is_alike(&tree->frames.items[found - 1], frame))
            return found;
    if (!may_add)
        return NO_INDEX;
    struct call_frame *copy = vec_push(&tree->frames, *frame);
    copy->function = keep(tree, frame->function);
    copy->file = keep(tree, frame->file);
    return enter(&tree->frame_index, key, tree->frames.count);
}

/* The index of the node, or 0. */
static uint32_t find_child(struct stack_tree *tree, uint32_t parent, const struct call_frame *frame,
                           bool may_add)
{
    const uint32_t found = find_frame(tree, frame, may_add);
    const uint64_t key = (uint64_t)parent << 32 | found;
    const uint32_t child = found ? index_at(&tree->node_index, key) : NO_INDEX;
    if (child || !may_add)
        return child;
    vec_push(&tree->nodes, (struct stack_node){.parent = parent, .frame = found - 1});
    return enter(&tree->node_index, key, tree->nodes.count - 1);
}

/* Overflow nodes have a third as much room again. After that they go below the root. */
static uint32_t overflow_below(struct stack_tree *tree, uint32_t parent)
{
    const struct call_frame overflow = {.function = STACK_TREE_OVERFLOW};
    const uint32_t node = find_child(tree, parent, &overflow, tree->nodes.count < MOST_NODES / 3 * 4 - 2);
    return node ? node : find_child(tree, 0, &overflow, true);
}

void stack_tree_add(struct stack_tree *tree, const struct call_stack *stack, uint64_t amount,
                    uint64_t nanoseconds)
{
    const struct call_frame cut = {.function = STACK_TREE_CUT};
    const bool has_room = tree->nodes.count < MOST_NODES && tree->frames.count < MOST_FRAMES &&
                          tree->name_bytes < MOST_NAME_BYTES;
    if (!tree->nodes.count)
        vec_push(&tree->nodes, (struct stack_node){0});
    uint32_t node = 0;
    for (size_t i = stack->frames.count + (stack->cut || !stack->frames.count); i--;) {
        const uint32_t child =
            find_child(tree, node, i == stack->frames.count ? &cut : &stack->frames.items[i], has_room);
        if (!child) {
            node = overflow_below(tree, node);
            tree->overflowed += amount;
            break;
        }
        node = child;
    }
    tree->nodes.items[node].amount += amount;
    tree->nodes.items[node].nanoseconds += nanoseconds;
    tree->amount += amount;
    tree->nanoseconds += nanoseconds;
}

/* What is rounded off is carried on to the next stack, so no stack is favoured. */
static void recount(struct stack_tree *tree, uint64_t period)
{
    uint64_t nanoseconds = 0;
    tree->amount = 0;
    vec_each (node, &tree->nodes) {
        nanoseconds += node->nanoseconds;
        node->amount = nanoseconds / period - tree->amount;
        tree->amount += node->amount;
    }
    tree->period = period;
}

void stack_tree_add_weight(struct stack_tree *tree, const struct call_stack *stack, struct weight weight)
{
    const uint64_t period = MAX(weight.period, 1), nanoseconds = weight.amount * period;
    tree->has_mixed_periods |= tree->period && period != tree->period;
    if (!tree->period || period < tree->period)
        recount(tree, period);
    stack_tree_add(tree, stack,
                   tree->has_mixed_periods ? (tree->nanoseconds % tree->period + nanoseconds) / tree->period
                                           : weight.amount,
                   nanoseconds);
}

void stack_tree_path(const struct stack_tree *tree, uint32_t node, struct call_stack *stack)
{
    stack->frames.count = 0;
    stack->cut = false;
    for (; node; node = tree->nodes.items[node].parent)
        vec_push(&stack->frames, tree->frames.items[tree->nodes.items[node].frame]);
}

/* It has no more nodes than `from`, so it needs no limit of its own. */
void stack_tree_add_by_function(struct stack_tree *tree, const struct stack_tree *from)
{
    uint32_t *places = allocate_zeroed(from->nodes.count + 1, sizeof *places);
    if (!tree->nodes.count)
        vec_push(&tree->nodes, (struct stack_node){0});
    for (size_t i = 1; i < from->nodes.count; i++) {
        const struct stack_node *node = &from->nodes.items[i];
        const struct call_frame *frame = &from->frames.items[node->frame];
        places[i] = find_child(tree, places[node->parent],
                               &(struct call_frame){frame->function, .in_kernel = frame->in_kernel}, true);
        tree->nodes.items[places[i]].amount += node->amount;
        tree->nodes.items[places[i]].nanoseconds += node->nanoseconds;
    }
    tree->amount += from->amount;
    tree->nanoseconds += from->nanoseconds;
    tree->overflowed += from->overflowed;
    free(places);
}

void stack_tree_free(struct stack_tree *tree)
{
    vec_free(&tree->frames);
    vec_free(&tree->nodes);
    table_free(&tree->frame_index);
    table_free(&tree->node_index);
    arena_free(&tree->arena);
    *tree = (struct stack_tree){0};
}

static int by_share(const void *left, const void *right)
{
    const struct function_share *a = left, *b = right;
    return a->own != b->own       ? COMPARE(b->own, a->own)
           : a->total != b->total ? COMPARE(b->total, a->total)
                                  : strcmp(a->frame->function, b->frame->function);
}

struct function_shares stack_tree_functions(const struct stack_tree *tree)
{
    struct function_shares shares = {0};
    CLEANUP(stack_tree_free) struct stack_tree names = {0};
    uint32_t *share_of = allocate_zeroed(tree->frames.count + 1, sizeof *share_of),
             *counted_for = allocate_zeroed(tree->frames.count + 1, sizeof *counted_for);
    for (size_t i = 0; i < tree->frames.count; i++) {
        const struct call_frame *frame = &tree->frames.items[i];
        share_of[i] =
            find_frame(&names, &(struct call_frame){frame->function, .in_kernel = frame->in_kernel}, true) -
            1;
        if (share_of[i] == shares.count)
            vec_push(&shares, (struct function_share){.frame = frame});
    }
    for (uint32_t leaf = 1; shares.count && leaf < tree->nodes.count; leaf++) {
        const uint64_t amount = tree->nodes.items[leaf].amount;
        shares.items[share_of[tree->nodes.items[leaf].frame]].own += amount;
        for (uint32_t node = leaf; amount && node; node = tree->nodes.items[node].parent) {
            const uint32_t share = share_of[tree->nodes.items[node].frame];
            shares.items[share].total += counted_for[share] == leaf ? 0 : amount;
            counted_for[share] = leaf;
        }
    }
    free(share_of);
    free(counted_for);
    vec_sort(&shares, by_share);
    return shares;
}
