/* The heatmaps of one map: one for all of its keys, and one for each of the first few. */
#pragma once

#include "base/arena.h"
#include "view/digest/heat.h"

struct keyed_heat {
    const struct value *key;
    const char *identity;
    struct heat heat;
};

/* Set the steps of `all`, and zero the rest. */
struct heats {
    struct heat all;
    VEC(struct keyed_heat) keyed;
    struct arena arena;
    struct text identity;
};

/* Adds an entry's buckets, or takes them back. */
void heats_add(struct heats *heats, uint64_t time, enum map_kind kind, const struct answer_entry *entry,
               bool is_added);
void heats_reach(struct heats *heats, uint64_t time);
void heats_free(struct heats *heats);
