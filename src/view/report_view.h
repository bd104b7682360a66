#pragma once

#include "view/view.h"

/* Saved events of every kind as text, each as the command that saved it would have shown it. `top` is as for
 * profile_table_write. */
struct view *report_view_new(struct output *output, uint32_t top);
