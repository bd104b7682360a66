/* The text of a script's printf, print, time and join. */
#pragma once

#include "base/text.h"
#include "event/event.h"

/* With the newline that print and join end in. `escapes` makes what came from the target safe for a terminal.
 */
void printing_write(struct text *out, const struct event *event, bool escapes);

static inline bool event_is_printing(const struct event *event)
{
    return event->kind == EVENT_PRINTF || event->kind == EVENT_PRINT || event->kind == EVENT_TIME ||
           event->kind == EVENT_JOIN;
}
