/* The entries of one map, added up by their decoded keys. A zeroed one is empty and ready. */
#pragma once

#include "event/answer.h"
#include "plan/question/question.h"

struct tallies {
    struct arena arena;
    struct table by_key;
    VEC(struct tallied *) all;
    struct text identity;
    uint64_t epoch; /* see struct answer; its owner counts it */
};

/* As the machine keeps it, for one bucket. */
struct tally {
    uint64_t total, count, largest;
};

/* The key and `value`, which is that of a plain map or else NULL, are copied. False if there are too many
 * keys. */
bool tallies_add(struct tallies *tallies, const struct value *key, uint32_t bucket, struct tally tally,
                 const struct value *value);
/* Fills in the entries. They last until the tallies or the arena change. */
void tallies_answer(struct tallies *tallies, struct arena *arena, const struct script_map *map,
                    struct answer *answer);
void tallies_zero(struct tallies *tallies);
void tallies_free(struct tallies *tallies);
