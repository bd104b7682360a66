#include "view/compare/comparison.h"

#include "base/clock.h"
#include "base/escape.h"
#include "base/match.h"
#include "event/saved_run.h"

#include <math.h>
#include <stdarg.h>
#include <stdio.h>

#define LIKE_LENGTHS 0.05

void comparison_note(struct comparison *comparison, const char *format, ...)
{
    char sentence[2048];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(sentence, sizeof sentence, format, arguments);
    va_end(arguments);
    vec_push(&comparison->gaps, comparison_plain(comparison, sentence));
}

const char *comparison_plain(struct comparison *comparison, const char *text)
{
    CLEANUP(text_free) struct text plain = {0};
    escape_plain(&plain, text);
    return arena_string(&comparison->arena, text_string(&plain), plain.length);
}

struct measure measure_of_moments(struct moments moments)
{
    return (struct measure){moments.count > 0, moments.mean, moments.count, moments_deviation(moments)};
}

static enum verdict judge(const struct measure sides[SIDES], double chance)
{
    if (!sides[BEFORE].is_present || !sides[AFTER].is_present)
        return VERDICT_UNKNOWN;
    if (sides[BEFORE].value == sides[AFTER].value || chance >= 1)
        return VERDICT_SAME;
    return isnan(chance)                              ? VERDICT_UNKNOWN
           : sides[AFTER].value > sides[BEFORE].value ? VERDICT_HIGHER
                                                      : VERDICT_LOWER;
}

struct result *comparison_add(struct comparison *comparison, const char *name, enum amount_unit unit,
                              const struct measure sides[SIDES], double chance)
{
    const struct result result = {comparison_plain(comparison, name),
                                  unit,
                                  {sides[BEFORE], sides[AFTER]},
                                  judge(sides, chance),
                                  comparison->starts_group};
    comparison->starts_group = false;
    return vec_push(&comparison->results, result);
}

/* Events that come independently have a count whose variance is that count. */
static double chance_of_totals(struct measure sides[SIDES])
{
    for (int side = 0; side < SIDES; side++)
        sides[side].spread = sides[side].count > 0    ? fabs(sides[side].value) / sqrt(sides[side].count)
                             : sides[side].value == 0 ? 0
                                                      : NAN;
    double deviation = hypot(sides[BEFORE].spread, sides[AFTER].spread);
    /* A short run's few events understate its spread, so also take what the rate of both runs would give. */
    if (sides[BEFORE].count > 0 && sides[AFTER].count > 0) {
        const double each_before = sides[BEFORE].value / sides[BEFORE].count,
                     each_after = sides[AFTER].value / sides[AFTER].count;
        const double pooled =
            sqrt(fabs(each_before * each_after) * (sides[BEFORE].count + sides[AFTER].count));
        deviation = MAX(deviation, pooled);
    }
    return normal_chance((sides[AFTER].value - sides[BEFORE].value) / deviation) / UNLIKELY_AMONG_MANY;
}

void comparison_add_total(struct comparison *comparison, const char *name, enum amount_unit unit,
                          const struct measure sides[SIDES], const double watched[SIDES])
{
    struct measure rates[SIDES] = {sides[BEFORE], sides[AFTER]};
    const bool takes_rates = comparison->takes_rates || watched[BEFORE] < 1 || watched[AFTER] < 1;
    const double chance = takes_rates ? NAN : chance_of_totals(rates);
    /* One total from each run cannot show that a small difference is noise. */
    comparison_add(comparison, name, unit, sides, chance < 1 ? chance : NAN);
    if (!takes_rates)
        return;
    for (int side = 0; side < SIDES; side++) {
        const double seconds = (double)comparison->facts[side]->probed / SECOND * watched[side];
        rates[side].is_present &= seconds > 0;
        rates[side].value = seconds > 0 ? rates[side].value / seconds : 0;
    }
    const double chance_of_rates = chance_of_totals(rates);
    comparison_add(comparison, arena_format(&comparison->arena, "%s per second", name), unit, rates,
                   chance_of_rates);
}

double result_change(const struct result *result)
{
    const struct measure *before = &result->sides[BEFORE], *after = &result->sides[AFTER];
    if (!before->is_present || !after->is_present)
        return NAN;
    const double change =
        after->value == before->value ? 0 : (after->value - before->value) / fabs(before->value);
    return isfinite(change) ? change : NAN;
}

static void note_gaps(struct comparison *comparison, int side)
{
    const struct digest_facts *facts = comparison->facts[side];
    const char *name = comparison->runs[side].name;
    if (facts->lost)
        comparison_note(comparison, "%s lost %lu event%s, so its counts are too low.", name, facts->lost,
                        facts->lost == 1 ? "" : "s");
    if (facts->throttled.count)
        comparison_note(comparison, "In %s the budget took %s%s off for a time, so it is partial.", name,
                        facts->throttled.items->name, facts->throttled.count > 1 ? " and other probes" : "");
    vec_each (gap, &facts->gaps) {
        const bool is_named = starts_with(*gap, name);
        comparison_note(comparison, "%s%s%s", is_named ? "" : name, is_named ? "" : ": ", *gap);
    }
}

/* Whether it followed a command to its end, and so saw a piece of work and not a stretch of time. */
static bool is_whole_job(const struct digest_facts *facts)
{
    vec_each (source, &facts->sources) {
        bool launches = false;
        for (const struct value *word = member_parts(source->start, "argv"); word && !launches;
             word = word->next) {
            const char *text = word->kind == VALUE_STRING ? (const char *)word->bytes : "";
            if (starts_with(text, "-d") || starts_with(text, "--duration"))
                return false;
            launches = same(text, "--") || starts_with(text, "--command") ||
                       (starts_with(text, "-c") && same(start_record_command(source->start), "ask"));
        }
        if (!launches)
            return false;
    }
    return true;
}

static bool takes_rates(const struct comparison *comparison)
{
    const double before = (double)comparison->facts[BEFORE]->probed,
                 after = (double)comparison->facts[AFTER]->probed;
    return before > 0 && after > 0 && fabs(after - before) > LIKE_LENGTHS * before &&
           !(is_whole_job(comparison->facts[BEFORE]) && is_whole_job(comparison->facts[AFTER]));
}

struct comparison comparison_make(struct compared before, struct compared after, size_t top)
{
    struct comparison comparison = {
        {before, after}, {digest_facts(before.digest), digest_facts(after.digest)}, .top = top};
    comparison.takes_rates = takes_rates(&comparison);
    note_gaps(&comparison, BEFORE);
    note_gaps(&comparison, AFTER);
    compare_costs(&comparison);
    compare_maps(&comparison);
    compare_series(&comparison);
    compare_flames(&comparison);
    compare_configuration(&comparison);
    return comparison;
}

void comparison_free(struct comparison *comparison)
{
    vec_each (flame, &comparison->flames) {
        stack_tree_free(&flame->tree);
        free(flame->amounts);
        vec_free(&flame->functions);
    }
    vec_free(&comparison->flames);
    vec_free(&comparison->gaps);
    vec_free(&comparison->results);
    vec_free(&comparison->configuration);
    arena_free(&comparison->arena);
}
