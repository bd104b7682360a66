/* What a benchmark ran, and on what. */
#pragma once

#include "view/view.h"

/* For one of the sources of a saved run; a live one has only the first. */
void heading_write(struct text *out, const struct run_start *start, size_t source);
