/* A hash table from 64-bit keys to non-null pointers. A zeroed one is empty and ready. */
#pragma once

#include <stddef.h>
#include <stdint.h>

struct table_entry {
    uint64_t key;
    void *value; /* NULL in a free entry */
};

struct table {
    struct table_entry *entries;
    size_t count, capacity;
};

void *table_get(const struct table *table, uint64_t key);
void table_put(struct table *table, uint64_t key, void *value);
void table_remove(struct table *table, uint64_t key);
/* The next value from *cursor on, which starts at 0; NULL at the end. The table must not change meanwhile. */
void *table_next(const struct table *table, size_t *cursor);
void table_free(struct table *table);

/* A key for a name. Different names can share one, so compare the name of what is found. */
uint64_t hash_string(const char *text);
