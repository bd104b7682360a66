/* A profile on a timeline. A saved run has each thread's stacks added up over intervals, so each interval is
 * drawn as a flame graph that ends where it did. A zeroed one is ready once `timeline` is set. */
#pragma once

#include "view/export/timeline.h"

struct flame_chart {
    struct timeline *timeline;
    struct table by_track;
    size_t bytes;
    struct call_stack names; /* scratch */
};

void flame_chart_add(struct flame_chart *self, const struct event *event);
/* Draws the intervals that are still held. */
void flame_chart_finish(struct flame_chart *self);
void flame_chart_free(struct flame_chart *self);
