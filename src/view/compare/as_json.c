/* web/README.md describes it. */
#include "view/compare/comparison.h"
#include "view/json.h"

#include <math.h>

enum {
    MOST_ROWS = 100,
    MOST_FUNCTIONS = 200,
    MOST_NODES = 20000,
};

/* A comma, unless a list has just begun. */
static void begin_item(struct text *out)
{
    text_add(out, out->bytes[out->length - 1] == '[' ? "" : ",");
}

static void write_real(struct text *out, const char *before, double number)
{
    text_add(out, before);
    if (isfinite(number))
        text_format(out, "%.15g", number);
    else
        text_add(out, "null");
}

static void write_measure(struct text *out, const char *key, const struct measure *measure)
{
    json_key(out, key);
    if (!measure->is_present || !isfinite(measure->value))
        return text_add(out, "null");
    write_real(out, "{\"value\":", measure->value);
    write_real(out, ",\"count\":", MAX(measure->count, 1));
    if (isfinite(measure->spread))
        write_real(out, ",\"spread\":", measure->spread);
    text_char(out, '}');
}

static void begin_named(struct text *out, const char *name)
{
    begin_item(out);
    text_add(out, "{\"name\":");
    escape_json_string(out, name);
}

static void write_result(struct text *out, const struct result *result)
{
    static const char *const units[] = {
        [UNIT_NONE] = "", [UNIT_NANOSECONDS] = "ns", [UNIT_BYTES] = "bytes", [UNIT_SHARE] = "share"};
    static const char *const verdicts[] = {[VERDICT_UNKNOWN] = "unknown",
                                           [VERDICT_SAME] = "same",
                                           [VERDICT_HIGHER] = "higher",
                                           [VERDICT_LOWER] = "lower"};
    begin_named(out, result->name);
    json_string(out, "unit", units[result->unit]);
    write_measure(out, "before", &result->sides[BEFORE]);
    write_measure(out, "after", &result->sides[AFTER]);
    write_real(out, ",\"change\":", result_change(result));
    json_string(out, "verdict", verdicts[result->verdict]);
    text_char(out, '}');
}

static void write_difference(struct text *out, const struct difference *difference)
{
    begin_named(out, difference->name);
    for (int side = 0; side < SIDES; side++) {
        json_key(out, side == BEFORE ? "before" : "after");
        if (difference->sides[side])
            escape_json_string(out, difference->sides[side]);
        else
            text_add(out, "null");
    }
    text_char(out, '}');
}

struct drawing {
    const struct flame_pair *pair;
    uint32_t *name_of; /* for each frame, one more than its place among the names; or 0 */
    VEC(const struct call_frame *) named;
};

static uint32_t name_index(struct drawing *drawing, const struct call_frame *frame)
{
    uint32_t *name = &drawing->name_of[frame - drawing->pair->tree.frames.items];
    if (!*name) {
        vec_push(&drawing->named, frame);
        *name = (uint32_t)drawing->named.count;
    }
    return *name - 1;
}

/* Its larger share. A parent's is never below its child's, so the widest nodes form a tree. */
static double width_of(const struct flame_pair *pair, const uint64_t totals[SIDES])
{
    return fmax((double)totals[BEFORE] / (double)MAX(pair->totals[BEFORE], 1),
                (double)totals[AFTER] / (double)MAX(pair->totals[AFTER], 1));
}

static int descending(const void *left, const void *right)
{
    return COMPARE(*(const double *)right, *(const double *)left);
}

static void write_nodes(struct text *out, struct drawing *drawing)
{
    const struct flame_pair *pair = drawing->pair;
    const struct stack_node *nodes = pair->tree.nodes.items;
    const size_t count = pair->tree.nodes.count;
    CLEANUP(arena_free) struct arena arena = {0};
    uint64_t(*totals)[SIDES] = arena_copy(&arena, pair->amounts, count * sizeof *totals);
    double *widths = arena_array(&arena, double, count);
    uint32_t *places = arena_array(&arena, uint32_t, count), written = 0;
    for (size_t i = count; --i;) {
        widths[i] = width_of(pair, totals[i]);
        for (int side = 0; side < SIDES; side++)
            totals[nodes[i].parent][side] += totals[i][side];
    }
    qsort(widths, count, sizeof *widths, descending);
    text_format(out, ",\"nodes\":[[-1,-1,%lu,%lu]", totals[0][BEFORE], totals[0][AFTER]);
    for (size_t i = 1; i < count; i++) {
        if (width_of(pair, totals[i]) <= (count > MOST_NODES ? widths[MOST_NODES] : 0))
            continue;
        places[i] = ++written;
        text_format(out, ",[%u,%u,%lu,%lu]", places[nodes[i].parent],
                    name_index(drawing, &pair->tree.frames.items[nodes[i].frame]), totals[i][BEFORE],
                    totals[i][AFTER]);
    }
    text_char(out, ']');
}

static void write_flame(struct text *out, const struct flame_pair *pair)
{
    static const char *const units[] = {
        [FLAME_SAMPLES] = "samples", [FLAME_NANOSECONDS] = "ns", [FLAME_COUNT] = "count"};
    struct drawing drawing = {pair,
                              .name_of = allocate_zeroed(pair->tree.frames.count + 1, sizeof(uint32_t))};
    begin_named(out, pair->name);
    json_string(out, "unit", units[pair->unit]);
    write_nodes(out, &drawing);
    text_add(out, ",\"functions\":[");
    for (size_t i = 0; i < MIN(pair->functions.count, MOST_FUNCTIONS); i++) {
        const struct function_change *function = &pair->functions.items[i];
        begin_item(out);
        text_format(out, "[%u,%lu,%lu]", name_index(&drawing, function->frame), function->own[BEFORE],
                    function->own[AFTER]);
    }
    text_add(out, "],\"names\":[");
    vec_each (frame, &drawing.named) {
        begin_item(out);
        escape_json_string(out, (*frame)->function);
    }
    text_add(out, "],\"kernel\":[");
    for (size_t i = 0; i < drawing.named.count; i++) {
        if (drawing.named.items[i]->in_kernel) {
            begin_item(out);
            text_unsigned(out, i);
        }
    }
    text_add(out, "]}");
    free(drawing.name_of);
    vec_free(&drawing.named);
}

void compare_write_json(struct text *out, struct compared before, struct compared after)
{
    CLEANUP(comparison_free) struct comparison comparison = comparison_make(before, after, MOST_ROWS);
    text_add(out, "{\"names\":[");
    escape_json_string(out, before.name);
    text_char(out, ',');
    escape_json_string(out, after.name);
    text_format(out, "],\"lost\":%lu,\"gaps\":[",
                digest_facts(before.digest)->lost + digest_facts(after.digest)->lost);
    vec_each (gap, &comparison.gaps) {
        begin_item(out);
        escape_json_string(out, *gap);
    }
    text_add(out, "],\"results\":[");
    vec_each (result, &comparison.results)
        write_result(out, result);
    text_add(out, "],\"configuration\":[");
    vec_each (difference, &comparison.configuration)
        write_difference(out, difference);
    text_add(out, "],\"flames\":[");
    vec_each (pair, &comparison.flames)
        if (pair->totals[BEFORE] && pair->totals[AFTER])
            write_flame(out, pair);
    text_add(out, "]}");
}
