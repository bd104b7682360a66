#pragma once

#include "view/view.h"

/* Passes saved events on to `inner`, and closes it. A single run's maps pass as they are; if it was cut off,
 * its last snapshots follow. Where runs are merged, it holds back their maps and gives the totals at the end.
 *
 * If the runs are live, it also gives the totals so far to a view that wants snapshots; and a map that the
 * sources print in turn is given once for each round, as the sum of what they printed.
 * Its `events` are the maps that it has added up. */
struct view *totals_view_new(struct view *inner, bool is_live);
