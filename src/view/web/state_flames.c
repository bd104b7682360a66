#include "view/json.h"
#include "view/web/state.h"

enum {
    MOST_NODES = 20000,
    MOST_FUNCTIONS = 200
};

struct drawing {
    struct text *out;
    const struct stack_tree *tree;
    uint32_t *name_of; /* for each frame, one more than its place among the names; or 0 */
    VEC(uint32_t) named;
};

static int descending(const void *left, const void *right)
{
    return COMPARE(*(const uint64_t *)right, *(const uint64_t *)left);
}

/* The total that a node must exceed. A parent's is never below its child's, so what is left is a tree. */
static uint64_t narrowest(const uint64_t *totals, size_t count)
{
    if (count <= MOST_NODES)
        return 0;
    uint64_t *sorted = memcpy(allocate_zeroed(count, sizeof *sorted), totals, count * sizeof *sorted);
    qsort(sorted, count, sizeof *sorted, descending);
    const uint64_t limit = sorted[MOST_NODES];
    free(sorted);
    return limit;
}

static uint32_t name_index(struct drawing *drawing, uint32_t frame)
{
    if (!drawing->name_of[frame]) {
        vec_push(&drawing->named, frame);
        drawing->name_of[frame] = (uint32_t)drawing->named.count;
    }
    return drawing->name_of[frame] - 1;
}

static void write_nodes(struct drawing *drawing)
{
    const struct stack_node *nodes = drawing->tree->nodes.items;
    const size_t count = drawing->tree->nodes.count;
    uint64_t *totals = allocate_zeroed(count, sizeof *totals);
    uint32_t *places = allocate_zeroed(count, sizeof *places), written = 0;
    for (size_t i = count; --i;)
        totals[nodes[i].parent] += totals[i] += nodes[i].amount;
    const uint64_t limit = narrowest(totals, count);
    text_format(drawing->out, ",\"nodes\":[[-1,-1,%lu]", totals[0]);
    for (size_t i = 1; i < count; i++) {
        if (totals[i] <= limit)
            continue;
        places[i] = ++written;
        text_format(drawing->out, ",[%u,%u,%lu]", places[nodes[i].parent],
                    name_index(drawing, nodes[i].frame), totals[i]);
    }
    text_char(drawing->out, ']');
    free(totals);
    free(places);
}

static void write_functions(struct drawing *drawing)
{
    struct function_shares shares = stack_tree_functions(drawing->tree);
    text_add(drawing->out, ",\"functions\":[");
    for (size_t i = 0; i < MIN(shares.count, MOST_FUNCTIONS); i++)
        text_format(drawing->out, "%s[%u,%lu,%lu]", i ? "," : "",
                    name_index(drawing, (uint32_t)(shares.items[i].frame - drawing->tree->frames.items)),
                    shares.items[i].own, shares.items[i].total);
    text_char(drawing->out, ']');
    vec_free(&shares);
}

static void write_names(const struct drawing *drawing)
{
    struct text *out = drawing->out;
    const struct call_frame *frames = drawing->tree->frames.items;
    text_add(out, ",\"names\":[");
    vec_each (frame, &drawing->named) {
        text_add(out, frame == drawing->named.items ? "" : ",");
        escape_json_string(out, frames[*frame].function);
    }
    text_add(out, "],\"kernel\":[");
    for (size_t i = 0; i < drawing->named.count; i++)
        if (frames[drawing->named.items[i]].in_kernel)
            text_format(out, "%s%zu", out->bytes[out->length - 1] == '[' ? "" : ",", i);
    text_char(out, ']');
}

static void write_flame(void *context, const struct digest_flame *flame)
{
    static const char *const units[] = {
        [FLAME_SAMPLES] = "samples", [FLAME_NANOSECONDS] = "ns", [FLAME_COUNT] = "count"};
    CLEANUP(stack_tree_free) struct stack_tree tree = {0};
    stack_tree_add_by_function(&tree, flame->tree);
    struct drawing drawing = {context, &tree,
                              .name_of = allocate_zeroed(tree.frames.count, sizeof(uint32_t))};
    struct text *out = context;
    text_add(out, out->bytes[out->length - 1] == '[' ? "{\"name\":" : ",{\"name\":");
    escape_json_string(out, flame->name);
    json_string(out, "unit", units[flame->unit]);
    write_nodes(&drawing);
    write_functions(&drawing);
    write_names(&drawing);
    text_char(out, '}');
    free(drawing.name_of);
    vec_free(&drawing.named);
}

void state_write_flames(struct text *out, const struct digest *digest)
{
    text_add(out, ",\"flames\":[");
    digest_each_flame(digest, write_flame, out);
    text_char(out, ']');
}
