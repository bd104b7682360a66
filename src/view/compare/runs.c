/* The runs of two benchmarks. */
#include "view/bench/costs.h"
#include "view/compare/comparison.h"

static void add_cost(struct comparison *comparison, const struct costs costs[SIDES], const char *name)
{
    struct moments moments[SIDES] = {0};
    struct measure sides[SIDES];
    for (int side = 0; side < SIDES; side++) {
        const struct cost *cost = costs_find(&costs[side], name);
        if (cost)
            moments[side] = cost->moments;
        if (cost && cost->counted_share < 1)
            comparison_note(comparison, "In %s, %s is scaled up from as little as %d%% of the time.",
                            comparison->runs[side].name, name, (int)(100 * cost->counted_share));
        sides[side] = measure_of_moments(moments[side]);
    }
    if (sides[BEFORE].is_present || sides[AFTER].is_present)
        comparison_add(comparison, name, unit_of_name(name), sides,
                       welch_chance(moments[BEFORE], moments[AFTER]) / UNLIKELY);
}

void compare_costs(struct comparison *comparison)
{
    struct costs costs[SIDES] = {0};
    for (int side = 0; side < SIDES; side++) {
        const char *name = comparison->runs[side].name;
        vec_each (run, &comparison->facts[side]->runs)
            costs_add_run(&costs[side], run->values);
        if (costs[side].failed)
            comparison_note(comparison, "In %s the command failed in %lu of the runs, which are left out.",
                            name, costs[side].failed);
        if (costs[side].runs == 1)
            comparison_note(comparison, "%s has one run, so its noise is not known; use --runs.", name);
    }
    vec_each (cost, &costs[BEFORE].all)
        add_cost(comparison, costs, cost->name);
    vec_each (cost, &costs[AFTER].all)
        if (!costs_find(&costs[BEFORE], cost->name))
            add_cost(comparison, costs, cost->name);
    costs_free(&costs[BEFORE]);
    costs_free(&costs[AFTER]);
}
