/* What each thread has been charged for each stack, since that was last sent on. A zeroed one is ready. */
#pragma once

#include "base/arena.h"
#include "base/table.h"
#include "event/event.h"

/* A copy of a stack. There is one for all that are alike. */
struct kept_stack {
    struct call_stack stack;
    uint64_t key;
    size_t size;
    uint32_t holders; /* without any, it goes at the next charges_send */
};

struct charged_thread {
    uint32_t pid, tid;
    char name[16];
};

struct charges {
    struct table stacks, by_key;
    VEC(struct charge *) all;
    struct arena arena;
    size_t bytes; /* added since the last charges_send */
};

struct kept_stack *charges_keep(struct charges *charges, const struct call_stack *stack);
/* `top`, unless it is NULL, is a constant name for a further frame on top of the stack. */
void charges_add(struct charges *charges, const struct charged_thread *thread, struct kept_stack *stack,
                 const char *top, uint64_t amount);
/* Whether it is time to send, to keep memory bounded. */
bool charges_are_many(const struct charges *charges);
/* Gives an EVENT_STACK for each, and starts afresh. */
void charges_send(struct charges *charges, uint64_t time, uint64_t period, struct event_sink sink);
void charges_free(struct charges *charges);
