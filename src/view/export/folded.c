/* Folded stacks, as flamegraph.pl, inferno and speedscope read them: "main;work;read_[k] 12". */
#include "base/escape.h"
#include "view/export/export.h"
#include "view/export/first_flame.h"

const char *folded_name(struct arena *arena, struct text *name, const struct call_frame *frame)
{
    name->length = 0;
    escape_plain(name, *frame->function ? frame->function : "?");
    for (size_t i = 0; i < name->length; i++)
        if (name->bytes[i] == ';')
            name->bytes[i] = ':';
    text_add(name, frame->in_kernel ? "_[k]" : "");
    return strcmp(text_string(name), frame->function) ? arena_string(arena, name->bytes, name->length)
                                                      : frame->function;
}

/* Names are changed first, since two can become the same. */
static void fold(struct stack_tree *folded, const struct stack_tree *tree)
{
    CLEANUP(arena_free) struct arena arena = {0};
    CLEANUP(text_free) struct text name = {0};
    struct stack_tree renamed = *tree;
    renamed.frames.items = arena_array(&arena, struct call_frame, tree->frames.count);
    for (size_t i = 0; i < tree->frames.count; i++)
        renamed.frames.items[i].function = folded_name(&arena, &name, &tree->frames.items[i]);
    stack_tree_add_by_function(folded, &renamed);
}

static void write_lines(struct output *output, const struct digest_flame *flame,
                        const struct digest_facts *facts)
{
    (void)facts;
    CLEANUP(stack_tree_free) struct stack_tree tree = {0};
    struct call_stack stack = {0};
    fold(&tree, flame->tree);
    for (uint32_t node = 1; node < tree.nodes.count && !output->failure; node++) {
        if (!tree.nodes.items[node].amount)
            continue;
        stack_tree_path(&tree, node, &stack);
        for (size_t i = stack.frames.count; i--;) {
            text_add(&output->pending, stack.frames.items[i].function);
            text_char(&output->pending, i ? ';' : ' ');
            output_keep_up(output);
        }
        text_unsigned(&output->pending, tree.nodes.items[node].amount);
        text_char(&output->pending, '\n');
    }
    vec_free(&stack.frames);
}

bool folded_write(struct output *output, const struct digest *digest, struct error *error)
{
    return first_flame_write(output, digest, write_lines, "folded", error);
}
