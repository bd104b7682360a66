#include "run/showing.h"

struct view *showing_view(const struct showing *showing, struct output *output)
{
    struct view *view = showing->new_view(output);
    view->snapshot_period = showing->snapshot_period;
    return view;
}

void showing_close(struct showing *showing)
{
    showing->web = NULL;
}
