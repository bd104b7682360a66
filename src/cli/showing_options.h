#pragma once

#include "cli/options.h"
#include "run/showing.h"

/* `new_view` serves unless --json was given. With --web, the port is taken now. Call showing_close even if
 * this fails. */
bool showing_from(const struct settings *settings, struct view *(*new_view)(struct output *output),
                  struct showing *showing, struct error *error);
