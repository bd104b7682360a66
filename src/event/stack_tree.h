/* Many stacks as one tree, with what was charged to each. A zeroed one is empty and ready.
 *
 * Its memory is bounded, to under 50 MB. Once it is full, the unknown rest of a stack is charged to a frame
 * named STACK_TREE_OVERFLOW below the part that is known, so totals stay exact. */
#pragma once

#include "base/arena.h"
#include "base/table.h"
#include "event/event.h"

#define STACK_TREE_OVERFLOW "[too many stacks]"
/* The outermost frame of a stack that was cut. */
#define STACK_TREE_CUT "[unknown callers]"

struct stack_node {
    uint32_t parent; /* always a smaller index; node 0 is the root, and has no frame */
    uint32_t frame;
    uint64_t amount, nanoseconds; /* of the stacks that end here */
};

struct stack_tree {
    VEC(struct call_frame) frames; /* each once; they differ in their function, file, line or flags */
    VEC(struct stack_node) nodes;  /* none until a stack is added */
    uint64_t amount, nanoseconds;  /* of all */
    uint64_t overflowed;           /* the amount that went to STACK_TREE_OVERFLOW */
    uint64_t period;               /* what a sample stands for; see stack_tree_add_weight */
    bool has_mixed_periods;
    struct arena arena;
    size_t name_bytes;
    struct table frame_index, node_index;
};

/* The frames are copied. */
void stack_tree_add(struct stack_tree *tree, const struct call_stack *stack, uint64_t amount,
                    uint64_t nanoseconds);
/* For a profile. Samples taken at several rates all count as at the fastest, so that shares are of time. */
void stack_tree_add_weight(struct stack_tree *tree, const struct call_stack *stack, struct weight weight);
/* Replaces `stack` with the frames from a node outwards. They last as long as the tree. */
void stack_tree_path(const struct stack_tree *tree, uint32_t node, struct call_stack *stack);
/* Adds every stack of `from` to `tree` without its files, lines and inlining, as a flame graph has them. */
void stack_tree_add_by_function(struct stack_tree *tree, const struct stack_tree *from);
void stack_tree_free(struct stack_tree *tree);

struct function_share {
    const struct call_frame *frame; /* one of the function's */
    uint64_t own, total;            /* `total` has its callees, and counts a recursive stack once */
};

struct function_shares {
    VEC_FIELDS(struct function_share);
};

/* By `own` and then `total`, largest first. The caller frees it, with vec_free. */
struct function_shares stack_tree_functions(const struct stack_tree *tree);
