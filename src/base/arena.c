#include "base/arena.h"

#include "base/memory.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    FIRST_BLOCK_SIZE = 1024, /* a merge has thousands of arenas that hold little */
    BLOCK_SIZE = 64 * 1024
};

struct arena_block {
    struct arena_block *older;
    size_t size;
    char bytes[];
};

static void start_block(struct arena *arena, struct arena_block *block)
{
    arena->blocks = block;
    arena->next = block->bytes;
    arena->left = block->size;
}

void *arena_allocate(struct arena *arena, size_t size)
{
    size = (size + 7) & ~(size_t)7;
    if (!arena->next || size > arena->left) {
        size_t room = MAX(size, arena->blocks ? MIN(4 * arena->blocks->size, BLOCK_SIZE) : FIRST_BLOCK_SIZE);
        struct arena_block *block = reallocate(NULL, 1, sizeof *block + room);
        *block = (struct arena_block){.older = arena->blocks, .size = room};
        start_block(arena, block);
    }
    void *object = arena->next;
    arena->next += size;
    arena->left -= size;
    return memset(object, 0, size);
}

void *arena_copy(struct arena *arena, const void *bytes, size_t size)
{
    void *copy = arena_allocate(arena, size);
    return size ? memcpy(copy, bytes, size) : copy;
}

char *arena_string(struct arena *arena, const char *text, size_t length)
{
    char *copy = arena_allocate(arena, length + 1);
    return length ? memcpy(copy, text, length) : copy;
}

char *arena_format(struct arena *arena, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    int length = vsnprintf(NULL, 0, format, arguments);
    va_end(arguments);
    size_t size = (size_t)MAX(length, 0) + 1;
    char *text = arena_allocate(arena, size);
    va_start(arguments, format);
    vsnprintf(text, size, format, arguments);
    va_end(arguments);
    return text;
}

/* The newest block of a usual size stays: it is the largest of those. */
void arena_reset(struct arena *arena)
{
    struct arena_block *kept = NULL;
    for (struct arena_block *block = arena->blocks, *older; block; block = older) {
        older = block->older;
        if (!kept && block->size <= BLOCK_SIZE)
            kept = block;
        else
            free(block);
    }
    *arena = (struct arena){0};
    if (kept) {
        kept->older = NULL;
        start_block(arena, kept);
    }
}

void arena_free(struct arena *arena)
{
    arena_reset(arena);
    free(arena->blocks);
    *arena = (struct arena){0};
}
