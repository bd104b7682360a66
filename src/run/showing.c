#include "run/showing.h"

#include "view/web/web_view.h"

struct view *showing_view(const struct showing *showing, struct output *output)
{
    struct view *view = showing->new_view(output);
    view->snapshot_period = showing->snapshot_period;
    return showing->web ? web_view_new(view, showing->web, showing->series_limit) : view;
}

void showing_close(struct showing *showing)
{
    web_server_close(showing->web);
    showing->web = NULL;
}
