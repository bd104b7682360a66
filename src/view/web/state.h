/* The state that the page draws; web/README.md describes it. */
#pragma once

#include "view/digest/digest.h"

/* `comparison` is the JSON of one, or NULL. The digest must not be of DIGEST_TOTALS. */
void state_write(struct text *out, struct digest *digest, const struct text *comparison);
/* Its members `maps` and `flames`. */
void state_write_maps(struct text *out, struct digest *digest);
void state_write_flames(struct text *out, const struct digest *digest);
