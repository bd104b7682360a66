#include "view/profile_table.h"

#include "base/clock.h"
#include "base/escape.h"

enum {
    AMOUNT_WIDTH = 9,
    MOST_PLACES = 10,
    CALLERS_SHOWN = 12,
    MOST_ALIKE = 3,
};

struct place {
    uint32_t node;
    uint64_t amount;
};

static double percent(uint64_t part, const struct stack_tree *tree)
{
    return 100.0 * (double)part / (double)tree->amount;
}

static void write_amount(struct text *out, uint64_t amount, bool in_nanoseconds)
{
    CLEANUP(text_free) struct text cell = {0};
    if (in_nanoseconds && amount)
        duration_write(&cell, amount);
    else
        text_unsigned(&cell, amount);
    text_format(out, "%*s  ", AMOUNT_WIDTH + (strstr(text_string(&cell), "µ") != NULL), cell.bytes);
}

static void write_function(struct text *out, const struct call_frame *frame)
{
    escape_plain(out, frame->function);
    if (frame->in_kernel && *frame->function != '[')
        text_add(out, " [kernel]");
}

static const char *base_name(const char *path)
{
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}

static int by_total(const void *left, const void *right)
{
    const struct function_share *a = left, *b = right;
    return a->total != b->total ? COMPARE(b->total, a->total)
                                : strcmp(a->frame->function, b->frame->function);
}

static int by_own(const void *left, const void *right)
{
    const struct function_share *a = left, *b = right;
    return a->own != b->own ? COMPARE(b->own, a->own) : by_total(a, b);
}

/* Frames are kept in the order in which they were met, from the outside in. */
static int innermost_first(const void *left, const void *right)
{
    const struct function_share *a = left, *b = right;
    return a->total != b->total ? COMPARE(b->total, a->total) : COMPARE(b->frame, a->frame);
}

/* A runtime's wrappers, each of which only calls the next, all have one total. The inner ones say most. */
static void put_wrappers_last(struct function_share *shares, size_t count)
{
    struct function_shares wrappers = {0};
    size_t kept = 0, alike = 0;
    for (size_t i = 0; i < count; i++) {
        alike = kept && shares[i].total == shares[kept - 1].total ? alike + 1 : 0;
        if (alike >= MOST_ALIKE && !shares[i].own)
            vec_push(&wrappers, shares[i]);
        else
            shares[kept++] = shares[i];
    }
    vec_each (wrapper, &wrappers)
        shares[kept++] = *wrapper;
    vec_free(&wrappers);
}

/* The last rows go to the largest totals, or functions with a sample or two would crowd out every caller. */
static void bring_callers_up(struct function_shares *shares, uint32_t top)
{
    const size_t kept = top - top * 2 / 5;
    if (shares->count <= top)
        return;
    qsort(shares->items + kept, shares->count - kept, sizeof *shares->items, innermost_first);
    put_wrappers_last(shares->items + kept, shares->count - kept);
    qsort(shares->items + kept, top - kept, sizeof *shares->items, by_own);
}

static void write_functions(struct text *out, const struct stack_tree *tree, bool in_nanoseconds,
                            uint32_t top)
{
    struct function_shares shares = stack_tree_functions(tree);
    bring_callers_up(&shares, top);
    text_format(out, "%6s %6s %*s  function\n", "own", "total", AMOUNT_WIDTH,
                in_nanoseconds ? "waited" : "samples");
    for (size_t i = 0; i < MIN(shares.count, top); i++) {
        const struct function_share *share = &shares.items[i];
        text_format(out, "%5.1f%% %5.1f%% ", percent(share->own, tree), percent(share->total, tree));
        write_amount(out, share->own, in_nanoseconds);
        write_function(out, share->frame);
        if (share->frame->file) {
            text_add(out, "  ");
            escape_plain(out, base_name(share->frame->file));
        }
        text_char(out, '\n');
    }
    if (shares.count > top)
        text_format(out, "… and %zu more; --top lists them\n", shares.count - top);
    vec_free(&shares);
}

/* Of the kernel's frames, only the innermost is kept: it says what kind of wait this is. */
static void gather_places(struct stack_tree *places, const struct stack_tree *tree)
{
    struct call_stack stack = {0};
    for (uint32_t node = 1; node < tree->nodes.count; node++) {
        if (!tree->nodes.items[node].amount)
            continue;
        stack_tree_path(tree, node, &stack);
        size_t kept = 1;
        for (size_t i = 1; i < stack.frames.count; i++)
            if (!stack.frames.items[i].in_kernel)
                stack.frames.items[kept++] = stack.frames.items[i];
        stack.frames.count = kept;
        stack_tree_add(places, &stack, tree->nodes.items[node].amount, 0);
    }
    vec_free(&stack.frames);
}

static void write_place(struct text *out, const struct stack_tree *places, const struct place *place)
{
    struct call_stack stack = {0};
    stack_tree_path(places, place->node, &stack);
    text_format(out, "\n%5.1f%% ", percent(place->amount, places));
    write_amount(out, place->amount, true);
    for (size_t i = 0; i < MIN(stack.frames.count, CALLERS_SHOWN + 1); i++) {
        const struct call_frame *frame = &stack.frames.items[i];
        text_format(out, "%*s", i ? (int)strlen("100.0% ") + AMOUNT_WIDTH + 2 : 0, "");
        write_function(out, frame);
        if (frame->file) {
            text_add(out, "  ");
            escape_plain(out, base_name(frame->file));
            text_format(out, ":%d", frame->line);
        }
        text_add(out, i == CALLERS_SHOWN && i + 1 < stack.frames.count ? " …\n" : "\n");
    }
    vec_free(&stack.frames);
}

static int by_amount(const void *left, const void *right)
{
    const struct place *a = left, *b = right;
    return a->amount != b->amount ? COMPARE(b->amount, a->amount) : COMPARE(a->node, b->node);
}

static void write_places(struct text *out, const struct stack_tree *tree, uint32_t top)
{
    CLEANUP(stack_tree_free) struct stack_tree places = {0};
    VEC(struct place) ranked = {0};
    gather_places(&places, tree);
    for (uint32_t node = 1; node < places.nodes.count; node++)
        if (places.nodes.items[node].amount)
            vec_push(&ranked, (struct place){node, places.nodes.items[node].amount});
    vec_sort(&ranked, by_amount);
    text_add(out, "\nWhere the most time was spent waiting:\n");
    for (size_t i = 0; i < MIN(ranked.count, MIN(top, MOST_PLACES)); i++)
        write_place(out, &places, &ranked.items[i]);
    vec_free(&ranked);
}

void profile_table_write(struct text *out, const struct stack_tree *tree, bool in_nanoseconds, uint32_t top)
{
    if (!tree->amount)
        return text_add(out, in_nanoseconds ? "No waits.\n" : "No samples.\n");
    if (!in_nanoseconds)
        text_format(out, "%lu sample%s%s, about ", tree->amount, tree->amount == 1 ? "" : "s",
                    tree->has_mixed_periods ? " if all were taken at the fastest rate" : "");
    duration_write(out, in_nanoseconds ? tree->amount : tree->nanoseconds);
    text_add(out, in_nanoseconds ? " off the CPU, over all threads\n" : " on the CPU\n");
    write_functions(out, tree, in_nanoseconds, top ? top : USUAL_TOP);
    if (in_nanoseconds)
        write_places(out, tree, top ? top : USUAL_TOP);
}
