#include "view/compare/entries.h"

#include "base/match.h"
#include "view/compare/distribution.h"
#include "view/latency.h"
#include "view/ranking.h"

#include <math.h>

enum aspect {
    COUNT,
    ERRORS,
    SUM,
    MEAN,
    LONGEST,
    ITSELF,
};

static enum map_kind kind_of(const struct entry_pair *pair)
{
    return pair->maps[pair->entries[BEFORE] ? BEFORE : AFTER].answer.map->kind;
}

static struct measure measure_aspect(const struct entry_pair *pair, int side, enum aspect aspect)
{
    const struct answer_entry *entry = pair->entries[side];
    if (!entry)
        return (struct measure){0};
    const struct script_map *map = pair->maps[side].answer.map;
    const struct value total = entry_total(map, entry), itself = entry_value(map, entry, 0);
    const double count =
        map->kind == MAP_HIST || map->kind == MAP_LHIST ? value_as_real(&itself) : (double)entry->count;
    double amount;
    switch (aspect) {
    case COUNT:
        return (struct measure){true, count, count, NAN};
    case ERRORS:
        return (struct measure){true, (double)entry->errors, (double)entry->errors, NAN};
    case SUM:
        return (struct measure){true, value_as_real(&total), 0, NAN};
    case MEAN:
        return (struct measure){count > 0, value_as_real(&total) / MAX(count, 1), count, NAN};
    case LONGEST:
        return (struct measure){entry->bucket_count > 0, (double)entry->longest, count, NAN};
    default: {
        const bool is_number = amount_of(&itself, &amount);
        return (struct measure){is_number, amount, 1, NAN};
    }
    }
}

static enum aspect chief_aspect(const struct entry_pair *pair)
{
    const enum map_kind kind = kind_of(pair);
    return kind == MAP_COUNT || kind == MAP_HIST || kind == MAP_LHIST ? COUNT
           : kind == MAP_SUM || kind == MAP_LATENCY                   ? SUM
           : kind == MAP_AVG || kind == MAP_STATS                     ? MEAN
                                                                      : ITSELF;
}

double entry_pair_movement(const struct comparison *comparison, const struct entry_pair *pair)
{
    const enum aspect aspect = chief_aspect(pair);
    double amounts[SIDES] = {0};
    for (int side = 0; side < SIDES; side++) {
        if (!pair->entries[side])
            continue;
        const struct measure measure = measure_aspect(pair, side, aspect);
        if (!measure.is_present && aspect == ITSELF)
            return NAN;
        amounts[side] = measure.value;
        if (kind_of(pair) == MAP_HIST || kind_of(pair) == MAP_LHIST)
            amounts[side] *= fabs(distribution_moments(pair->entries[side]).mean) + 1;
        if (comparison->takes_rates && aspect <= SUM)
            amounts[side] /= (double)comparison->facts[side]->probed;
    }
    return fabs(amounts[AFTER] - amounts[BEFORE]);
}

struct rows {
    struct comparison *comparison;
    const struct entry_pair *pair;
    const char *name;
    enum amount_unit unit;
};

static const char *row_name(const struct rows *rows, const char *suffix)
{
    return arena_format(&rows->comparison->arena, "%s%s", rows->name, suffix);
}

/* Events are keyed by their probe, and the budget switches each probe alone. */
static double watched_of(const struct rows *rows, int side)
{
    const struct digest_map *map = &rows->pair->maps[side];
    const struct answer_entry *entry = rows->pair->entries[side];
    return map->is_of_events && entry && entry->key->kind == VALUE_STRING
               ? digest_watched(rows->comparison->runs[side].digest, (const char *)entry->key->bytes)
               : map->answer.watched;
}

static void add_aspect(const struct rows *rows, enum aspect aspect, const char *suffix)
{
    const struct entry_pair *pair = rows->pair;
    const struct measure sides[] = {measure_aspect(pair, BEFORE, aspect),
                                    measure_aspect(pair, AFTER, aspect)};
    if (aspect == ERRORS && sides[BEFORE].value == 0 && sides[AFTER].value == 0)
        return;
    if (aspect <= SUM)
        comparison_add_total(rows->comparison, row_name(rows, suffix), aspect == SUM ? rows->unit : UNIT_NONE,
                             sides, (double[]){watched_of(rows, BEFORE), watched_of(rows, AFTER)});
    else if (sides[BEFORE].is_present || sides[AFTER].is_present)
        comparison_add(rows->comparison, row_name(rows, suffix), rows->unit, sides, NAN);
}

static bool has_buckets(const struct entry_pair *pair, int side)
{
    return pair->entries[side] && pair->entries[side]->bucket_count;
}

/* A mean from buckets is only compared with another such. */
static void add_mean(const struct rows *rows)
{
    const struct entry_pair *pair = rows->pair;
    struct moments moments[SIDES] = {0};
    bool is_exact = true;
    for (int side = 0; side < SIDES; side++)
        is_exact &= !pair->entries[side] || pair->maps[side].has_sums;
    for (int side = 0; side < SIDES; side++) {
        if (!has_buckets(pair, side))
            continue;
        moments[side] = distribution_moments(pair->entries[side]);
        if (is_exact)
            moments[side].mean = measure_aspect(pair, side, SUM).value / MAX(moments[side].count, 1);
    }
    comparison_add(
        rows->comparison, row_name(rows, is_exact ? " mean" : " mean of buckets"), rows->unit,
        (struct measure[]){measure_of_moments(moments[BEFORE]), measure_of_moments(moments[AFTER])},
        welch_chance(moments[BEFORE], moments[AFTER]) / UNLIKELY_AMONG_MANY);
}

static void add_percentile(const struct rows *rows, unsigned percent)
{
    struct percentile found[SIDES] = {0};
    struct measure sides[SIDES] = {0};
    bool is_bounded = true;
    for (int side = 0; side < SIDES; side++) {
        const struct answer_entry *entry = rows->pair->entries[side];
        if (!has_buckets(rows->pair, side))
            continue;
        found[side] = distribution_percentile(entry, percent);
        is_bounded &= isfinite(found[side].least) && isfinite(found[side].most);
        sides[side] =
            (struct measure){true,
                             kind_of(rows->pair) == MAP_LATENCY ? (double)latency_percentile(entry, percent)
                                                                : found[side].value,
                             distribution_moments(entry).count, found[side].spread};
    }
    const bool are_apart = found[BEFORE].most < found[AFTER].least || found[AFTER].most < found[BEFORE].least;
    comparison_add(rows->comparison, arena_format(&rows->comparison->arena, "%s p%u", rows->name, percent),
                   rows->unit, sides,
                   are_apart    ? 0
                   : is_bounded ? 1
                                : NAN);
}

/* A percentile is shown once some value lies beyond it. */
static void add_distribution(const struct rows *rows)
{
    static const unsigned percents[] = {50, 90, 99};
    double most = 0;
    for (int side = 0; side < SIDES; side++)
        most = has_buckets(rows->pair, side)
                   ? fmax(most, distribution_moments(rows->pair->entries[side]).count)
                   : most;
    if (most > 0)
        add_mean(rows);
    for (size_t i = 0; i < COUNT_OF(percents) && most * (100 - percents[i]) >= 100; i++)
        add_percentile(rows, percents[i]);
    if (most > 1 && kind_of(rows->pair) == MAP_LATENCY)
        add_aspect(rows, LONGEST, " max");
}

void entry_pair_add(struct comparison *comparison, const struct entry_pair *pair, const char *name)
{
    const enum map_kind kind = kind_of(pair);
    const char *map_name = pair->maps[pair->entries[BEFORE] ? BEFORE : AFTER].answer.map->name;
    const struct rows rows = {comparison, pair, name,
                              kind == MAP_LATENCY || same(map_name, "@ns") ? UNIT_NANOSECONDS
                                                                           : unit_of_name(map_name)};
    comparison->starts_group |= kind >= MAP_HIST;
    if (kind < MAP_AVG)
        return add_aspect(&rows, chief_aspect(pair), "");
    add_aspect(&rows, COUNT, kind == MAP_LATENCY ? " calls" : " count");
    if (kind < MAP_HIST)
        return add_aspect(&rows, MEAN, " mean");
    if (kind == MAP_LATENCY)
        add_aspect(&rows, ERRORS, " errors");
    add_distribution(&rows);
}
