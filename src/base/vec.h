/* Growable arrays. A zeroed one is empty and ready. The macros evaluate `vec` more than once. */
#pragma once

#include "base/memory.h"

#include <stdlib.h>
#include <string.h>

#define VEC_FIELDS(type) \
    type *items;         \
    size_t count, capacity
#define VEC(type)         \
    struct {              \
        VEC_FIELDS(type); \
    }

static inline void *vec_room_for_one(void *items, size_t count, size_t *capacity, size_t size)
{
    if (items && count < *capacity)
        return items;
    *capacity = *capacity ? *capacity * 2 : 4;
    return reallocate(items, *capacity, size);
}

/* Appends the value, and gives a pointer to the copy, valid until the next push. */
#define vec_push(vec, ...)                                                                             \
    ({                                                                                                 \
        __typeof__(*(vec)->items) pushed_ = (__VA_ARGS__);                                             \
        (vec)->items = vec_room_for_one((vec)->items, (vec)->count, &(vec)->capacity, sizeof pushed_); \
        (vec)->items[(vec)->count] = pushed_;                                                          \
        &(vec)->items[(vec)->count++];                                                                 \
    })

#define vec_last(vec) (&(vec)->items[(vec)->count - 1])
#define vec_bytes(vec) ((vec)->count * sizeof(__typeof__(*(vec)->items)))
#define vec_free(vec) (free((vec)->items), (vec)->items = NULL, (vec)->count = (vec)->capacity = 0)
#define vec_sort(vec, compare) \
    ((vec)->count ? qsort((vec)->items, (vec)->count, sizeof(__typeof__(*(vec)->items)), compare) : (void)0)

/* `item` points to each element in turn. `vec` is evaluated once, and the body must not push. */
#define vec_each(item, vec)                                       \
    for (__typeof__(*(vec)->items) *item = NULL, *end_##item = ({ \
             __auto_type whole_ = (vec);                          \
             (item) = whole_->items;                              \
             (item) ? (item) + whole_->count : NULL;              \
         });                                                      \
         (item) != end_##item; (item)++)

#define COMPARE(a, b) (((a) > (b)) - ((a) < (b)))
