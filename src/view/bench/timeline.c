#include "view/bench/timeline.h"

#include "base/match.h"
#include "view/amounts.h"

#include <math.h>

static const struct {
    const char *name, *title, *suffix;
} series[TIMELINE_SERIES] = {
    {"cpu", "cpu", " cores"},
    {"memory_bytes", "memory", ""},
    {"read_bytes_per_second", "read", "/s"},
    {"written_bytes_per_second", "written", "/s"},
};

static void halve(struct timeline_cell *cells)
{
    for (size_t i = 0; i < TIMELINE_COLUMNS; i++)
        cells[i] = 2 * i < TIMELINE_COLUMNS
                       ? (struct timeline_cell){cells[2 * i].sum + cells[2 * i + 1].sum,
                                                cells[2 * i].count + cells[2 * i + 1].count}
                       : (struct timeline_cell){0};
}

void timeline_add(struct timeline *timeline, const struct value *values)
{
    if (timeline->samples >> timeline->halvings == TIMELINE_COLUMNS) {
        timeline->halvings++;
        for (size_t i = 0; i < TIMELINE_SERIES; i++)
            halve(timeline->cells[i]);
    }
    const size_t column = timeline->samples++ >> timeline->halvings;
    double amount;
    for (const struct value *value = values; value; value = value->next) {
        for (size_t i = 0; i < TIMELINE_SERIES; i++) {
            if (!same(value->name, series[i].name) || !amount_of(value, &amount))
                continue;
            timeline->cells[i][column].sum += amount;
            timeline->cells[i][column].count++;
            timeline->most[i] = MAX(timeline->most[i], amount);
        }
    }
}

static const char *bar_of(struct timeline_cell cell, double most)
{
    static const char *const bars[] = {"▁", "▂", "▃", "▄", "▅", "▆", "▇", "█"};
    const size_t last = COUNT_OF(bars) - 1;
    const double top = (double)last;
    if (cell.count == 0)
        return " ";
    return bars[most > 0 ? (size_t)fmax(0, fmin(top, round(cell.sum / cell.count / most * top))) : 0];
}

void timeline_write(struct text *out, const struct timeline *timeline, int name_width)
{
    for (size_t i = 0; i < TIMELINE_SERIES; i++) {
        if (timeline->cells[i][0].count == 0)
            continue;
        column_write(out, series[i].title, -name_width);
        for (size_t column = 0; column <= (timeline->samples - 1) >> timeline->halvings; column++)
            text_add(out, bar_of(timeline->cells[i][column], timeline->most[i]));
        text_add(out, "  up to ");
        amount_write(out, timeline->most[i], unit_of_name(series[i].name));
        text_format(out, "%s\n", series[i].suffix);
    }
}
