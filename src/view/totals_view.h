#pragma once

#include "view/view.h"

/* Passes saved events on to `inner`, and closes it. Where runs are merged, it holds back their maps and gives
 * the totals at the end. A single run's pass as they are; if that run was cut off, its last snapshots follow.
 */
struct view *totals_view_new(struct view *inner);
