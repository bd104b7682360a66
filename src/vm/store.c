#include "vm/store.h"

#include "base/memory.h"

#include <stdlib.h>
#include <string.h>

/* Entries whose keys hash alike are chained. */
struct store_entry {
    struct store_entry *next;
    uint8_t bytes[]; /* the value, then the key */
};

static uint64_t hash_of(const struct vm_store *store, const uint8_t *key)
{
    uint64_t hash = 0;
    for (size_t at = 0; at < store->key_size; at += sizeof hash)
        hash = (hash ^ hash >> 29 ^ load_unsigned(key + at, store->key_size - at)) *
               UINT64_C(0x9e3779b97f4a7c15);
    return hash;
}

static struct store_entry **link_to(const struct vm_store *store, struct store_entry **link, const void *key)
{
    while (*link && memcmp((*link)->bytes + store->value_size, key, store->key_size) != 0)
        link = &(*link)->next;
    return link;
}

void *vm_store_find(const struct vm_store *store, const void *key)
{
    struct store_entry *first = table_get(&store->chains, hash_of(store, key)),
                       *found = *link_to(store, &first, key);
    return found ? found->bytes : NULL;
}

bool vm_store_put(struct vm_store *store, const void *key, const void *value)
{
    uint8_t *bytes = vm_store_find(store, key);
    if (!bytes) {
        if (store->count >= store->capacity)
            return false;
        uint64_t hash = hash_of(store, key);
        struct store_entry *entry = allocate_zeroed(1, sizeof *entry + store->value_size + store->key_size);
        entry->next = table_get(&store->chains, hash);
        bytes = entry->bytes;
        memcpy(bytes + store->value_size, key, store->key_size);
        table_put(&store->chains, hash, entry);
        store->count++;
    }
    memcpy(bytes, value, store->value_size);
    return true;
}

bool vm_store_take(struct vm_store *store, const void *key, void *value)
{
    uint64_t hash = hash_of(store, key);
    struct store_entry *first = table_get(&store->chains, hash), **link = link_to(store, &first, key),
                       *found = *link;
    if (!found)
        return false;
    if (value)
        memcpy(value, found->bytes, store->value_size);
    *link = found->next;
    if (first)
        table_put(&store->chains, hash, first);
    else
        table_remove(&store->chains, hash);
    free(found);
    store->count--;
    return true;
}

void vm_store_each(const struct vm_store *store,
                   void (*visit)(void *context, const uint8_t *key, const uint8_t *value), void *context)
{
    size_t cursor = 0;
    for (const struct store_entry *entry; (entry = table_next(&store->chains, &cursor));)
        for (; entry; entry = entry->next)
            visit(context, entry->bytes + store->value_size, entry->bytes);
}

void vm_store_free(struct vm_store *store)
{
    size_t cursor = 0;
    for (struct store_entry *entry; (entry = table_next(&store->chains, &cursor));) {
        for (struct store_entry *next; entry; entry = next) {
            next = entry->next;
            free(entry);
        }
    }
    table_free(&store->chains);
    store->count = 0;
}
