/* Many connections at once, opened at a bounded rate. */
#pragma once

#include "base/table.h"
#include "cluster/connection.h"

#include <poll.h>

struct pool {
    const struct kubectl *kubectl;
    const struct remote_command *command;
    bool collects;
    int signals;
    VEC(struct connection *) all;
    VEC(struct pollfd) waits;
    uint64_t open_at; /* no sooner than which the next is opened */
    unsigned interrupts;
    bool is_stopping;
    struct table relayed; /* the hashes of messages */
};

/* Set `kubectl`, `command` and `collects` first, and zero the rest. From now on signals only count. */
bool pool_start(struct pool *pool, struct error *error);
void pool_free(struct pool *pool);
struct connection *pool_add(struct pool *pool, const struct errand *errand);
/* Frees one that has ended. */
void pool_remove(struct pool *pool, struct connection *connection);
/* Waits up to `pause` for something to happen, and serves all. While `stalled` is a descriptor, it waits for
 * that to become writable, and not for their output. */
void pool_step(struct pool *pool, uint64_t pause, int stalled);
/* Asks all to end in order, and opens no more. The first signal does that too, and the second abandons them.
 */
void pool_stop(struct pool *pool);
/* Passes on a connection's messages, less the routine ones and those that another has given. */
void pool_relay(struct pool *pool, struct connection *connection);
