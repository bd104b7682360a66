#pragma once

#include "view/view.h"
#include "view/web/server.h"

/* Passes a run on to `inner`, and closes that; and serves it as a page and as metrics. */
struct view *web_view_new(struct view *inner, struct web_server *server, uint32_t series_limit);
/* Shows a gap now, ahead of the summary that lists it. `view` is one from web_view_new. */
void web_view_note_gap(struct view *view, const char *sentence);
