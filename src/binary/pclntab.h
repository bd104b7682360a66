/* The table of functions that the Go runtime keeps for itself, in each format since Go 1.2. */
#pragma once

#include "binary/image.h"

struct pclntab {
    const uint8_t *functions; /* pairs of an entry address and the offset of a record */
    const uint8_t *records;
    size_t count, records_size;
    size_t word;        /* the size of each half of a pair */
    uint64_t text_base; /* what entry addresses are relative to */
};

/* False, leaving an empty table, if the bytes are not one. `text` is the address of the first Go function. */
bool pclntab_parse(struct pclntab *table, const uint8_t *bytes, size_t size, uint64_t text);
/* The bytes of stack that the function at `entry` has its caller reserve for arguments and results. */
bool pclntab_argument_size(const struct pclntab *table, uint64_t entry, uint64_t *size);
