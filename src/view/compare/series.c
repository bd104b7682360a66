/* Sampled values, each over all sources. A benchmark's timeline is left to its counters. */
#include "base/match.h"
#include "view/compare/comparison.h"

#include <math.h>

/* A sample that resembles the one before it tells less, by (1 - r) / (1 + r) for their correlation r. */
static double independent_samples(const struct digest_series *series)
{
    double products = 0, squares = 0, previous = 0;
    vec_each (point, &series->points) {
        const double distance = point->value - series->mean;
        products += distance * previous;
        squares += distance * distance;
        previous = distance;
    }
    const double correlation = squares > 0 ? fmax(products / squares, 0) : 0;
    return fmax((double)series->points.count * (1 - correlation) / (1 + correlation),
                fmin((double)series->count, 2));
}

static bool has_series(const struct digest_facts *facts, size_t count, const char *name)
{
    for (size_t i = 0; i < count; i++)
        if (!facts->series.items[i].run && same(facts->series.items[i].name, name))
            return true;
    return false;
}

static void add_series(struct comparison *comparison, const char *name)
{
    struct moments independent[SIDES] = {0};
    struct measure sides[SIDES];
    for (int side = 0; side < SIDES; side++) {
        struct moments all = {0};
        double count = 0;
        vec_each (series, &comparison->facts[side]->series) {
            if (series->run || !same(series->name, name))
                continue;
            moments_join(&all, (struct moments){(double)series->count, series->mean, series->squares});
            count += independent_samples(series);
        }
        sides[side] = measure_of_moments(all);
        independent[side] =
            (struct moments){count, all.mean, sides[side].spread * sides[side].spread * (count - 1)};
    }
    comparison_add(comparison, name, unit_of_name(name), sides,
                   welch_chance(independent[BEFORE], independent[AFTER]) / UNLIKELY);
}

void compare_series(struct comparison *comparison)
{
    const struct digest_facts *before = comparison->facts[BEFORE];
    comparison->starts_group = true;
    for (int side = 0; side < SIDES; side++) {
        const struct digest_facts *facts = comparison->facts[side];
        for (size_t i = 0; i < facts->series.count; i++) {
            const struct digest_series *series = &facts->series.items[i];
            if (!series->run && !has_series(facts, i, series->name) &&
                (side == BEFORE || !has_series(before, before->series.count, series->name)))
                add_series(comparison, series->name);
        }
    }
}
