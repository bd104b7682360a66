#include "view/bench/costs.h"

#include "base/match.h"

#include <math.h>

enum {
    MOST_COSTS = 256,
    LONGEST_NAME = 200,
};

struct cost *costs_find(const struct costs *costs, const char *name)
{
    vec_each (cost, &costs->all)
        if (same(cost->name, name))
            return cost;
    return NULL;
}

static void add_value(struct costs *costs, const struct value *value)
{
    char name[LONGEST_NAME + 1] = "";
    const bool is_share = ends_with(value->name, COUNTED_SHARE);
    const size_t length = strlen(value->name) - (is_share ? strlen(COUNTED_SHARE) : 0);
    memcpy(name, value->name, MIN(length, LONGEST_NAME));
    struct cost *cost = costs_find(costs, name);
    if (!cost && costs->all.count < MOST_COSTS)
        cost = vec_push(&costs->all, (struct cost){arena_format(&costs->arena, "%s", name), .least = INFINITY,
                                                   .most = -INFINITY, .counted_share = 1});
    double amount;
    if (!cost)
        return;
    if (!amount_of(value, &amount)) {
        cost->absence = value->kind == VALUE_ABSENT ? value->absence : UNREADABLE;
    } else if (is_share) {
        cost->counted_share = MIN(cost->counted_share, amount);
    } else {
        moments_add(&cost->moments, amount);
        cost->least = MIN(cost->least, amount);
        cost->most = MAX(cost->most, amount);
    }
}

void costs_add_run(struct costs *costs, const struct value *values)
{
    double status;
    for (const struct value *value = values; value; value = value->next) {
        if (same(value->name, EXIT_STATUS) && amount_of(value, &status) && status != 0) {
            costs->failed++;
            return;
        }
    }
    costs->runs++;
    for (const struct value *value = values; value; value = value->next)
        if (value->name && !same(value->name, EXIT_STATUS))
            add_value(costs, value);
}

void costs_free(struct costs *costs)
{
    vec_free(&costs->all);
    arena_free(&costs->arena);
}
