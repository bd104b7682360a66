/* The bytecode that walks a Go map. */
#pragma once

#include "plan/routines.h"

/* Emits the body of the map's routine. Its chunk holds the map's length, then entries, each a key and a
 * value. */
void go_map_capture(struct routines *routines, struct type *map);
