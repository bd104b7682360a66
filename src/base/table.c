#include "base/table.h"

#include "base/memory.h"

#include <stdlib.h>

static size_t home_of(const struct table *table, uint64_t key)
{
    return (size_t)(((key ^ key >> 32) * UINT64_C(0x9e3779b97f4a7c15)) >> 32) & (table->capacity - 1);
}

/* The entry that holds the key, or the free one where it belongs. */
static struct table_entry *entry_for(const struct table *table, uint64_t key)
{
    size_t index = home_of(table, key);
    while (table->entries[index].value && table->entries[index].key != key)
        index = (index + 1) & (table->capacity - 1);
    return &table->entries[index];
}

static void grow(struct table *table)
{
    struct table old = *table;
    table->capacity = old.capacity ? old.capacity * 2 : 16;
    table->entries = allocate_zeroed(table->capacity, sizeof *table->entries);
    for (size_t i = 0; i < old.capacity; i++)
        if (old.entries[i].value)
            *entry_for(table, old.entries[i].key) = old.entries[i];
    free(old.entries);
}

void *table_get(const struct table *table, uint64_t key)
{
    return table->count ? entry_for(table, key)->value : NULL;
}

void table_put(struct table *table, uint64_t key, void *value)
{
    if (table->count * 2 >= table->capacity)
        grow(table);
    struct table_entry *entry = entry_for(table, key);
    table->count += !entry->value;
    *entry = (struct table_entry){key, value};
}

void table_remove(struct table *table, uint64_t key)
{
    if (!table_get(table, key))
        return;
    /* Entries that were pushed past the hole move back into it, so that no search stops short. */
    size_t mask = table->capacity - 1;
    size_t hole = (size_t)(entry_for(table, key) - table->entries);
    for (size_t next = (hole + 1) & mask; table->entries[next].value; next = (next + 1) & mask) {
        size_t displacement = (next - home_of(table, table->entries[next].key)) & mask;
        if (displacement >= ((next - hole) & mask)) {
            table->entries[hole] = table->entries[next];
            hole = next;
        }
    }
    table->entries[hole].value = NULL;
    table->count--;
}

void *table_next(const struct table *table, size_t *cursor)
{
    while (*cursor < table->capacity) {
        void *value = table->entries[(*cursor)++].value;
        if (value)
            return value;
    }
    return NULL;
}

void table_free(struct table *table)
{
    free(table->entries);
    *table = (struct table){0};
}

uint64_t hash_string(const char *text)
{
    uint64_t hash = UINT64_C(0xcbf29ce484222325);
    for (; *text; text++)
        hash = (hash ^ (uint8_t)*text) * UINT64_C(0x100000001b3);
    return hash;
}
