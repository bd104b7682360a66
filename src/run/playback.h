/* Gives saved runs to a view as one run, with their events in the order of their times. */
#pragma once

#include "event/saved_run.h"
#include "run/outcome.h"

/* The runs must be open. It holds one record of each at a time. `start` needs only its `argv` and `style`. */
bool playback_run(struct saved_run *runs, size_t count, struct run_start start, struct view *view,
                  struct outcome *outcome, struct error *error);
