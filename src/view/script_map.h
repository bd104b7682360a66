/* A script's map as bpftrace's text, with the blank lines that follow it. */
#pragma once

#include "event/answer.h"
#include "view/script_values.h"

void script_map_write(struct text *out, const struct answer *answer, struct spelling spelling);
