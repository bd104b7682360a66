/* The native machine's stand-in for a BPF hash table. A zeroed one is empty, and holds nothing until it has
 * sizes. */
#pragma once

#include "base/table.h"

#include <stdbool.h>

struct vm_store {
    uint32_t key_size, value_size;
    size_t count, capacity;
    struct table chains;
};

/* The value, aligned for words, until its entry is removed; or NULL. */
void *vm_store_find(const struct vm_store *store, const void *key);
/* False if it is full. */
bool vm_store_put(struct vm_store *store, const void *key, const void *value);
/* Removes an entry and gives its value, which may be NULL if not wanted. False if there was none. */
bool vm_store_take(struct vm_store *store, const void *key, void *value);
/* The store must not change meanwhile. */
void vm_store_each(const struct vm_store *store,
                   void (*visit)(void *context, const uint8_t *key, const uint8_t *value), void *context);
void vm_store_free(struct vm_store *store);
