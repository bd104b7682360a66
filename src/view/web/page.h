/* The page, which is embedded in the binary. web/README.md describes the state that it draws. */
#pragma once

#include "base/text.h"

/* One HTML document that needs nothing else. It holds `state`, which is JSON without a literal '<'; if that
 * is NULL, it asks its server for the state. */
void page_write(struct text *out, const struct text *state);
