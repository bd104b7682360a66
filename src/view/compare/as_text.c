#include "base/clock.h"
#include "base/escape.h"
#include "view/compare/comparison.h"

#include <math.h>

enum {
    USUAL_TOP = 25,
    WIDEST_NAME = 48,
    WIDEST_SETTING = 60, /* both values together, on one line */
    VALUE_WIDTH = 9,
    SPREAD_WIDTH = 10,
    CHANGE_WIDTH = 8,
};

static void write_run(struct text *out, const struct comparison *comparison, int side)
{
    const struct digest_facts *facts = comparison->facts[side];
    text_add(out, side == BEFORE ? "before: " : "after:  ");
    escape_plain(out, comparison->runs[side].name);
    text_add(out, " (");
    if (facts->sources.count > 1)
        text_format(out, "%zu sources, ", facts->sources.count);
    if (facts->runs.count)
        text_format(out, "%zu run%s, ", facts->runs.count, facts->runs.count == 1 ? "" : "s");
    duration_write(out, facts->duration);
    text_add(out, ")\n");
}

static void write_measure(struct text *out, const struct measure *measure, enum amount_unit unit)
{
    CLEANUP(text_free) struct text value = {0}, spread = {0};
    if (measure->is_present)
        amount_write(&value, measure->value, unit);
    else
        text_char(&value, '-');
    if (measure->is_present && isfinite(measure->spread)) {
        text_add(&spread, " ± ");
        amount_write(&spread, measure->spread, unit);
    }
    text_char(out, ' ');
    column_write(out, text_string(&value), VALUE_WIDTH);
    column_write(out, text_string(&spread), -SPREAD_WIDTH);
}

static void write_change(struct text *out, const struct result *result)
{
    CLEANUP(text_free) struct text cell = {0};
    const double change = result_change(result);
    if (change >= 9) {
        amount_write(&cell, change + 1, UNIT_NONE);
        text_char(&cell, 'x');
    } else if (!isnan(change)) {
        text_format(&cell, change == 0 ? "%.0f%%" : "%+.1f%%", 100 * change);
    }
    text_char(out, ' ');
    column_write(out, text_string(&cell), CHANGE_WIDTH);
}

static const char *verdict_of(const struct result *result)
{
    static const char *const words[] = {[VERDICT_UNKNOWN] = "noise unknown",
                                        [VERDICT_SAME] = "within noise",
                                        [VERDICT_HIGHER] = "higher",
                                        [VERDICT_LOWER] = "lower"};
    return !result->sides[BEFORE].is_present  ? "only after"
           : !result->sides[AFTER].is_present ? "only before"
           : result_change(result) == 0       ? "same"
                                              : words[result->verdict];
}

static void write_results(struct text *out, const struct comparison *comparison)
{
    int width = 0;
    vec_each (result, &comparison->results)
        width = MAX(width, (int)MIN(column_width(result->name), WIDEST_NAME));
    if (!comparison->results.count)
        return text_add(out, "\nThe runs have no results to compare.\n");
    text_format(out, "\n%*s %*s%*s %*s%*s %*s\n", width, "", VALUE_WIDTH, "before", SPREAD_WIDTH, "",
                VALUE_WIDTH, "after", SPREAD_WIDTH, "", CHANGE_WIDTH, "change");
    vec_each (result, &comparison->results) {
        text_add(out, result->starts_group && result != comparison->results.items ? "\n" : "");
        column_write(out, result->name, -width);
        if (column_width(result->name) > WIDEST_NAME)
            text_format(out, "\n%*s", width, "");
        write_measure(out, &result->sides[BEFORE], result->unit);
        write_measure(out, &result->sides[AFTER], result->unit);
        write_change(out, result);
        text_format(out, "  %s\n", verdict_of(result));
    }
}

static void write_configuration(struct text *out, const struct comparison *comparison)
{
    int width = 0;
    vec_each (difference, &comparison->configuration)
        width = MAX(width, (int)MIN(column_width(difference->name), WIDEST_NAME));
    text_add(out, comparison->configuration.count ? "\nThe configuration differs:\n"
                                                  : "\nThe configuration is the same.\n");
    vec_each (difference, &comparison->configuration) {
        const char *before = difference->sides[BEFORE] ? difference->sides[BEFORE] : "(none)",
                   *after = difference->sides[AFTER] ? difference->sides[AFTER] : "(none)";
        text_add(out, "  ");
        column_write(out, difference->name, -width);
        if (column_width(before) + column_width(after) <= WIDEST_SETTING)
            text_format(out, "  %s → %s\n", before, after);
        else
            text_format(out, "  %s\n%*s→ %s\n", before, width + 2, "", after);
    }
}

void compare_write_text(struct text *out, struct compared before, struct compared after, uint32_t top)
{
    CLEANUP(comparison_free)
    struct comparison comparison = comparison_make(before, after, top ? top : USUAL_TOP);
    write_run(out, &comparison, BEFORE);
    write_run(out, &comparison, AFTER);
    write_results(out, &comparison);
    write_configuration(out, &comparison);
    text_add(out, comparison.gaps.count ? "\n" : "");
    vec_each (gap, &comparison.gaps)
        text_format(out, "%s\n", *gap);
}
