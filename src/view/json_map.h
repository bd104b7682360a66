/* The members of a `map` record. Nothing is rounded or left out, so that runs merge exactly. */
#pragma once

#include "base/text.h"
#include "event/answer.h"

void json_write_answer(struct text *out, const struct answer *answer);
