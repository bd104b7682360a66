/* A profile on a timeline: for each thread, its stacks in the order of time, with a frame that stays from one
 * to the next drawn as one slice. A zeroed one is ready once `timeline` is set. */
#pragma once

#include "view/export/timeline.h"

struct flame_chart {
    struct timeline *timeline;
    struct table by_track;
    size_t bytes;
};

void flame_chart_add(struct flame_chart *chart, const struct event *event);
/* Ends every slice. */
void flame_chart_finish(struct flame_chart *chart);
void flame_chart_free(struct flame_chart *chart);
