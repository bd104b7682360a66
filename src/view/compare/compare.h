/* What changed from one saved run to another: in the results, and in the configuration. */
#pragma once

#include "view/digest/digest.h"

struct compared {
    const char *name; /* of the file */
    const struct digest *digest;
};

/* `top` limits the functions of a profile and the keys of a map; 0 for the default. */
void compare_write_text(struct text *out, struct compared before, struct compared after, uint32_t top);
/* The object that is `compare` in the page's state. */
void compare_write_json(struct text *out, struct compared before, struct compared after);
/* Each stack with its two weights, as flamegraph.pl takes them. It fails if the runs have no stacks of one
 * kind. */
bool compare_write_folded(struct text *out, struct compared before, struct compared after,
                          struct error *error);
