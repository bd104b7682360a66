#include "cli/showing_options.h"

bool showing_from(const struct settings *settings, struct view *(*new_view)(struct output *output),
                  struct showing *showing, struct error *error)
{
    (void)error;
    *showing = (struct showing){settings->output, settings->json ? json_view_new : new_view, settings->every,
                                .series_limit = settings->series_limit};
    return true;
}
