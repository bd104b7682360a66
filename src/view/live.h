/* A picture on a terminal that the next one replaces. The cursor waits on a blank line above the picture, so
 * a notice on standard error lands there and stays, and no count of lines can go stale. */
#pragma once

#include "view/output.h"

/* Shows as much of `picture`, which is whole lines without escapes, as fits the window. */
void live_draw(struct output *output, const char *picture);
void live_erase(struct output *output);
