/* Allocation and small helpers. Every size that comes from outside is bounded before it gets here, so running
 * out of memory is not an error that callers handle: it aborts, which takes the probes off like any exit. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))
#define MIN(a, b) ((a) < (b) ? (a) : (b))
#define MAX(a, b) ((a) > (b) ? (a) : (b))
#define CLEANUP(function) __attribute__((cleanup(function)))

__attribute__((returns_nonnull)) void *allocate_zeroed(size_t count, size_t size);
__attribute__((returns_nonnull)) void *reallocate(void *block, size_t count, size_t size);

/* Closes *fd unless it is negative, and sets it to -1. */
void close_fd(int *fd);

static inline uint64_t align_up(uint64_t value, uint64_t alignment)
{
    return alignment > 1 ? (value + alignment - 1) / alignment * alignment : value;
}

/* A little-endian number of at most 8 bytes, at any alignment. */
static inline uint64_t load_unsigned(const void *bytes, size_t size)
{
    uint64_t value = 0;
    if (size >= sizeof value)
        __builtin_memcpy(&value, bytes, sizeof value);
    else
        for (size_t i = 0; i < size; i++)
            value |= (uint64_t)((const uint8_t *)bytes)[i] << (8 * i);
    return value;
}

static inline uint64_t low_bits(uint64_t value, unsigned bits)
{
    return bits < 64 ? value & ((UINT64_C(1) << bits) - 1) : value;
}

static inline int64_t sign_extend(uint64_t value, unsigned bits)
{
    return bits && bits < 64 ? (int64_t)(value << (64 - bits)) >> (64 - bits) : (int64_t)value;
}
