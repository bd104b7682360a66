/* The records that start and end every JSON output. */
#pragma once

#include "view/view.h"

void json_write_start(struct text *out, const struct run_start *start);
void json_write_summary(struct text *out, uint64_t events, const struct run_summary *summary);
