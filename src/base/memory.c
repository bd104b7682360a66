#include "base/memory.h"

#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static void *checked(void *block)
{
    if (!block) {
        fputs("glim: out of memory\n", stderr);
        abort();
    }
    return block;
}

void *allocate_zeroed(size_t count, size_t size)
{
    return checked(calloc(MAX(count, 1), MAX(size, 1)));
}

void *reallocate(void *block, size_t count, size_t size)
{
    return checked(reallocarray(block, MAX(count, 1), MAX(size, 1)));
}

void close_fd(int *fd)
{
    if (*fd >= 0)
        close(*fd);
    *fd = -1;
}
