/* Finding a record's chunks by the word that led to each. */
#pragma once

#include "base/vec.h"
#include "vm/bytecode.h"

struct chunk {
    struct vm_chunk header;
    uint32_t data;    /* the offset of its bytes in the record */
    uint32_t earlier; /* 1 + the index of another chunk from the same word, or 0 */
};

struct chunks {
    VEC(struct chunk) all;
    uint32_t
        *latest; /* for each word of a record, 1 + an index. Entries of earlier records are not cleared. */
    size_t words;
};

void chunks_init(struct chunks *chunks, size_t record_limit);
void chunks_free(struct chunks *chunks);
/* Reads the chunks that lie between `start` and `size`. */
void chunks_index(struct chunks *chunks, const uint8_t *record, size_t start, size_t size);
/* The data, or the failure to read it, that the word at `from` led to as type `tag`. NULL if it was not
 * followed. */
const struct chunk *chunks_find_data(const struct chunks *chunks, uint32_t from, uint32_t tag);
/* What was learned of the run-time type of the value at `from`, or NULL. */
const struct chunk *chunks_find_type(const struct chunks *chunks, uint32_t from);
