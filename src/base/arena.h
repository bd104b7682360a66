/* Many small objects with one lifetime. A zeroed arena is empty and ready. */
#pragma once

#include "base/error.h"

#include <stddef.h>

struct arena {
    struct arena_block *blocks;
    char *next;
    size_t left;
};

/* Zeroed, and aligned to 8 bytes. */
__attribute__((returns_nonnull)) void *arena_allocate(struct arena *arena, size_t size);
void *arena_copy(struct arena *arena, const void *bytes, size_t size);
char *arena_string(struct arena *arena, const char *text, size_t length);
PRINTF_LIKE(2) char *arena_format(struct arena *arena, const char *format, ...);
/* Frees every object, but keeps some memory for the next ones. */
void arena_reset(struct arena *arena);
void arena_free(struct arena *arena);

#define arena_new(arena, type) ((type *)arena_allocate(arena, sizeof(type)))
#define arena_array(arena, type, count) ((type *)arena_allocate(arena, sizeof(type) * (count)))
