/* The records of a saved run. */
#pragma once

#include "view/view.h"

void json_write_start(struct text *out, const struct run_start *start);
void json_write_summary(struct text *out, uint64_t events, const struct run_summary *summary);
/* `start` is the time from which `ts` counts. */
void json_write_event(struct text *out, const struct event *event, uint64_t start);
/* The start of a run that was read: as it was, or with all of its `sources`. */
void json_write_saved_start(struct text *out, const struct run_start *start);
/* A source's start record, with its name. */
void json_write_source(struct text *out, const struct run_source *source);
