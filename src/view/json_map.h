/* The members of a `map` record. Nothing is rounded or left out, so that runs merge exactly. */
#pragma once

#include "base/text.h"
#include "view/ranking.h"

void json_write_answer(struct text *out, const struct answer *answer);
/* The same with only these entries. */
void json_write_ranked(struct text *out, const struct answer *answer, const struct ranking *ranking);
/* Of a bucket, with a comma between them. */
void json_write_edges(struct text *out, int64_t low, int64_t high);
