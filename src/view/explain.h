/* A plan as text: the sites and why they were chosen, the bytecode, and what a hit will cost. */
#pragma once

#include "base/text.h"
#include "plan/question/question.h"

void explain_plan(struct text *out, const struct plan *plan, const struct question *question);
