/* One key of a map, in two runs. */
#pragma once

#include "view/compare/comparison.h"

struct entry_pair {
    const struct digest_map *maps;             /* one for each side; they are of one kind */
    const struct answer_entry *entries[SIDES]; /* NULL in a run that lacks the key */
    double moved;                              /* for choosing among the keys of one map */
    size_t order;
};

/* How much its chief amount differs; NAN if its values are not numbers. */
double entry_pair_movement(const struct comparison *comparison, const struct entry_pair *pair);
void entry_pair_add(struct comparison *comparison, const struct entry_pair *pair, const char *name);
