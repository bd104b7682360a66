/* Profiles, and whatever else has stacks: which functions' shares moved. */
#include "base/match.h"
#include "view/compare/comparison.h"

#include <math.h>

enum {
    MOST_FLAMES = 8
};

struct gathering {
    struct comparison *comparison;
    int side;
};

static struct flame_pair *pair_for(struct comparison *comparison, const struct digest_flame *flame)
{
    vec_each (pair, &comparison->flames)
        if (same(pair->name, flame->name))
            return pair;
    if (comparison->flames.count == MOST_FLAMES)
        return NULL;
    return vec_push(
        &comparison->flames,
        (struct flame_pair){arena_format(&comparison->arena, "%s", flame->name), .unit = flame->unit});
}

/* The nodes of the first run keep their places when the second's are added. */
static void gather(void *context, const struct digest_flame *flame)
{
    const struct gathering *gathering = context;
    struct flame_pair *pair = pair_for(gathering->comparison, flame);
    const int side = gathering->side;
    if (!pair)
        return comparison_note(gathering->comparison,
                               "There are too many flame graphs, so %s of %s is left out.", flame->name,
                               gathering->comparison->runs[side].name);
    const size_t known = pair->tree.nodes.count;
    stack_tree_add_by_function(&pair->tree, flame->tree);
    const size_t count = pair->tree.nodes.count;
    pair->amounts = reallocate(pair->amounts, count, sizeof *pair->amounts);
    memset(pair->amounts + known, 0, (count - known) * sizeof *pair->amounts);
    for (size_t i = 0; i < count; i++)
        pair->amounts[i][side] = pair->tree.nodes.items[i].amount - pair->amounts[i][!side];
    pair->totals[side] += flame->tree->amount;
    pair->nanoseconds[side] += flame->tree->nanoseconds;
}

static double share_of(const struct flame_pair *pair, const struct function_change *function, int side)
{
    return pair->totals[side] ? (double)function->own[side] / (double)pair->totals[side] : 0;
}

static int most_moved_first(const void *left, const void *right)
{
    const struct function_change *a = left, *b = right;
    return a->moved != b->moved ? COMPARE(b->moved, a->moved)
                                : strcmp(a->frame->function, b->frame->function);
}

static void rank_functions(struct flame_pair *pair)
{
    struct function_change *all = allocate_zeroed(pair->tree.frames.count + 1, sizeof *all);
    for (size_t i = 1; i < pair->tree.nodes.count; i++)
        for (int side = 0; side < SIDES; side++)
            all[pair->tree.nodes.items[i].frame].own[side] += pair->amounts[i][side];
    for (size_t i = 0; i < pair->tree.frames.count; i++) {
        all[i].frame = &pair->tree.frames.items[i];
        all[i].moved = fabs(share_of(pair, &all[i], AFTER) - share_of(pair, &all[i], BEFORE));
        if (all[i].own[BEFORE] || all[i].own[AFTER])
            vec_push(&pair->functions, all[i]);
    }
    free(all);
    vec_sort(&pair->functions, most_moved_first);
}

/* Sampling errors are known where each unit is a sample or an event, and not for time or a map's sums. */
static bool counts_draws(const struct flame_pair *pair)
{
    return pair->unit != FLAME_NANOSECONDS && *pair->name != '@';
}

/* The pooled estimate is too small where a profile has few samples, and one of them would pass for a change.
 * Agresti and Caffo's, which adds a hit and a miss to each side, holds there. */
static double deviation_of_move(const struct flame_pair *pair, const struct function_change *function)
{
    double hits = 0, draws = 0, inverses = 0, adjusted = 0;
    for (int side = 0; side < SIDES; side++) {
        const double count = MAX((double)pair->totals[side], 1), own = (double)function->own[side],
                     share = (own + 1) / (count + 2);
        hits += own;
        draws += count;
        inverses += 1 / count;
        adjusted += share * (1 - share) / (count + 2);
    }
    return sqrt(MAX(hits / draws * (1 - hits / draws) * inverses, adjusted));
}

static void add_function(struct comparison *comparison, const struct flame_pair *pair,
                         const struct function_change *function)
{
    struct measure sides[SIDES];
    for (int side = 0; side < SIDES; side++) {
        const double share = share_of(pair, function, side), count = (double)pair->totals[side];
        sides[side] =
            (struct measure){count > 0, share, count,
                             counts_draws(pair) && count > 0 ? sqrt(share * (1 - share) / count) : NAN};
    }
    const double deviation = deviation_of_move(pair, function);
    comparison_add(comparison,
                   arena_format(&comparison->arena, "%s in %s%s", pair->name, function->frame->function,
                                function->frame->in_kernel ? " [kernel]" : ""),
                   UNIT_SHARE, sides,
                   counts_draws(pair) && deviation > 0
                       ? normal_chance(function->moved / deviation) / UNLIKELY_AMONG_MANY
                       : NAN);
}

static void add_flame(struct comparison *comparison, const struct flame_pair *pair)
{
    const bool is_time = pair->unit != FLAME_COUNT;
    const double watched[SIDES] = {digest_watched(comparison->runs[BEFORE].digest, NULL),
                                   digest_watched(comparison->runs[AFTER].digest, NULL)};
    struct measure totals[SIDES];
    for (int side = 0; side < SIDES; side++)
        totals[side] = (struct measure){pair->totals[side] > 0,
                                        (double)(is_time ? pair->nanoseconds : pair->totals)[side],
                                        counts_draws(pair) ? (double)pair->totals[side] : 0, NAN};
    comparison->starts_group = true;
    comparison_add_total(comparison,
                         arena_format(&comparison->arena, "%s %s", pair->name, is_time ? "time" : "total"),
                         is_time ? UNIT_NANOSECONDS : UNIT_NONE, totals, watched);
    for (size_t i = 0; i < MIN(pair->functions.count, comparison->top); i++)
        add_function(comparison, pair, &pair->functions.items[i]);
    if (pair->functions.count > comparison->top)
        comparison_note(comparison,
                        "Of the %zu functions in %s, the %zu whose shares moved least are left out.",
                        pair->functions.count, pair->name, pair->functions.count - comparison->top);
}

void comparison_pair_flames(struct comparison *comparison)
{
    for (int side = 0; side < SIDES; side++)
        digest_each_flame(comparison->runs[side].digest, gather, &(struct gathering){comparison, side});
}

void compare_flames(struct comparison *comparison)
{
    comparison_pair_flames(comparison);
    vec_each (pair, &comparison->flames) {
        rank_functions(pair);
        add_flame(comparison, pair);
    }
}
