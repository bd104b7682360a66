#include "view/compare/comparison.h"
#include "view/export/export.h"

static void write_stacks(struct text *out, const struct flame_pair *pair)
{
    CLEANUP(arena_free) struct arena arena = {0};
    CLEANUP(text_free) struct text scratch = {0};
    struct call_stack stack = {0};
    for (uint32_t node = 1; node < pair->tree.nodes.count; node++) {
        if (!pair->tree.nodes.items[node].amount)
            continue;
        arena_reset(&arena);
        stack_tree_path(&pair->tree, node, &stack);
        for (size_t i = stack.frames.count; i--;) {
            text_add(out, folded_name(&arena, &scratch, &stack.frames.items[i]));
            text_char(out, i ? ';' : ' ');
        }
        text_format(out, "%lu %lu\n", pair->amounts[node][BEFORE], pair->amounts[node][AFTER]);
    }
    vec_free(&stack.frames);
}

bool compare_write_folded(struct text *out, struct compared before, struct compared after,
                          struct error *error)
{
    CLEANUP(comparison_free) struct comparison comparison = {.runs = {before, after}};
    const struct flame_pair *written = NULL;
    comparison_pair_flames(&comparison);
    vec_each (pair, &comparison.flames) {
        if (!pair->totals[BEFORE] || !pair->totals[AFTER])
            continue;
        if (written)
            say("only the stacks of %s were written, and not those of %s; --format html shows both",
                written->name, pair->name);
        else
            write_stacks(out, written = pair);
    }
    return written || fail(error, "%s and %s have no stacks of one kind; compare two runs of `glim profile`",
                           before.name, after.name);
}
