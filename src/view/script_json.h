/* A script's events as the records of bpftrace's `-f json`. */
#pragma once

#include "base/text.h"
#include "event/event.h"

/* For printf, print, time, join and maps. An empty map has no record, unless it is partial. */
void script_json_write(struct text *out, const struct event *event);
