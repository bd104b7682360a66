#pragma once

#include "event/event.h"
#include "plan/plan.h"

/* Whether a call ended in an error, by the rule of --errors. `results`, which may be NULL, gave the event's
 * values. */
bool return_is_failure(const struct event *event, const struct callee *callee, const struct capture *results);
