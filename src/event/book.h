/* The entries of answers, added up by key, exactly. A zeroed one is empty and ready. */
#pragma once

#include "base/table.h"
#include "event/answer.h"

struct book {
    struct arena arena;
    struct table by_key;
    VEC(struct booked *) all; /* in the order of their first addition */
    struct text identity;
    size_t bytes, limit; /* roughly; a limit of 0 is the usual one */
    uint64_t refused;    /* additions under a new key, once it was full */
};

/* The entry is copied. In a map that is assigned to, it replaces any that has its key. */
void book_add(struct book *book, const struct script_map *map, const struct answer_entry *entry);
const struct answer_entry *book_entry(const struct book *book, size_t index);
/* Fills in the entries with copies. */
void book_answer(const struct book *book, struct arena *arena, struct answer *answer);
void book_free(struct book *book);
