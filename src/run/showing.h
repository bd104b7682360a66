/* Where the results of a live run go: to a view, and perhaps to a browser as well. */
#pragma once

#include "view/view.h"

struct showing {
    const char *output; /* NULL for standard output */
    struct view *(*new_view)(struct output *output);
    uint64_t snapshot_period; /* at which a saved run gets its maps; 0 for only when they are printed */
    struct web_server *web;   /* or NULL */
    uint32_t series_limit;
};

/* Its `advance` must be called at least ten times a second: that is when a browser is answered. */
struct view *showing_view(const struct showing *showing, struct output *output);
void showing_close(struct showing *showing);
