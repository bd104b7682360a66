#include "cluster/pool.h"

#include "base/clock.h"
#include "base/match.h"
#include "run/signals.h"
#include "view/output.h"

#include <sys/resource.h>

enum {
    MOST_OPENING = 32, /* that have not answered yet */
    MOST_RELAYED = 500,
    WAITS_EACH = 3,
};

#define OPENING_PERIOD (SECOND / 20)
/* For a first answer, and for the next once a run should be ending. */
#define OPENING_PATIENCE (120 * SECOND)
#define CLOSING_PATIENCE (20 * SECOND)
/* For an agent to answer a sign of life. A node that loses power or its network closes no connection. */
#define ECHO_PATIENCE (30 * SECOND)

bool pool_start(struct pool *pool, struct error *error)
{
    struct rlimit files;
    if (getrlimit(RLIMIT_NOFILE, &files) == 0)
        setrlimit(RLIMIT_NOFILE, &(struct rlimit){files.rlim_max, files.rlim_max});
    return (pool->signals = signals_catch(error)) >= 0;
}

void pool_free(struct pool *pool)
{
    vec_each (connection, &pool->all)
        connection_free(*connection);
    vec_free(&pool->all);
    vec_free(&pool->waits);
    table_free(&pool->relayed);
    close_fd(&pool->signals);
}

struct connection *pool_add(struct pool *pool, const struct errand *errand)
{
    return *vec_push(&pool->all, connection_new(errand));
}

void pool_remove(struct pool *pool, struct connection *connection)
{
    size_t kept = 0;
    vec_each (other, &pool->all)
        if (*other != connection)
            pool->all.items[kept++] = *other;
    pool->all.count = kept;
    connection_free(connection);
}

/* Returns when the next one may be opened. */
static uint64_t open_next(struct pool *pool, uint64_t now)
{
    struct connection *next = NULL;
    size_t opening = 0;
    vec_each (connection, &pool->all) {
        opening += (*connection)->state == CONNECTION_OPEN && !(*connection)->has_answered;
        next = !next && (*connection)->state == CONNECTION_WAITING ? *connection : next;
    }
    if (!next || opening >= MOST_OPENING)
        return UINT64_MAX;
    if (now >= pool->open_at) {
        connection_open(next, pool->kubectl, pool->command, pool->collects);
        pool->open_at = now + OPENING_PERIOD;
    }
    return pool->open_at;
}

void pool_stop(struct pool *pool)
{
    if (pool->is_stopping)
        return;
    pool->is_stopping = true;
    vec_each (connection, &pool->all) {
        if ((*connection)->state == CONNECTION_WAITING)
            connection_abandon(*connection, "the run ended before its turn came");
        connection_stop(*connection);
        (*connection)->heard_at = monotonic_now();
    }
}

static bool is_overdue(const struct pool *pool, const struct connection *connection, uint64_t now)
{
    const uint64_t silence = now - MIN(now, connection->heard_at);
    if (pool->is_stopping)
        return silence > CLOSING_PATIENCE;
    if (!connection->has_answered)
        return silence > OPENING_PATIENCE;
    return (connection->errand.duration && silence > connection->errand.duration + CLOSING_PATIENCE) ||
           (!connection->is_readable && MIN(silence, now - connection->said_at) > ECHO_PATIENCE);
}

static void wait_for_any(struct pool *pool, uint64_t pause, int stalled)
{
    pool->waits.count = 0;
    vec_each (each, &pool->all) {
        const struct connection *connection = *each;
        const bool reads = !pool->collects && stalled < 0 && !connection->is_readable;
        vec_push(&pool->waits, (struct pollfd){reads ? connection->output : -1, POLLIN, 0});
        vec_push(&pool->waits, (struct pollfd){connection->messages, POLLIN, 0});
        vec_push(&pool->waits,
                 (struct pollfd){connection_is_sending(connection, pool->command) ? connection->input : -1,
                                 POLLOUT, 0});
        if (connection->state == CONNECTION_OPEN && connection->messages < 0)
            pause = MIN(pause, 5 * MILLISECOND); /* it is about to exit */
    }
    vec_push(&pool->waits, (struct pollfd){stalled, POLLOUT, 0});
    vec_push(&pool->waits, (struct pollfd){pool->signals, POLLIN, 0});
    ppoll(pool->waits.items, pool->waits.count, &(struct timespec){.tv_nsec = (long)MIN(pause, SECOND / 2)},
          NULL);
}

void pool_step(struct pool *pool, uint64_t pause, int stalled)
{
    uint64_t now = monotonic_now();
    const uint64_t next = open_next(pool, now);
    wait_for_any(pool, MIN(pause, next - MIN(next, now)), stalled);
    now = monotonic_now();
    pool->interrupts += signals_take(pool->signals);
    for (size_t i = 0; i < pool->all.count; i++) {
        struct connection *connection = pool->all.items[i];
        const struct pollfd *waits = &pool->waits.items[WAITS_EACH * i];
        if (connection->state != CONNECTION_OPEN)
            continue;
        connection->is_readable |= waits[0].revents != 0;
        if (waits[0].revents & POLLIN || (stalled >= 0 && pool->interrupts < 2))
            connection->heard_at = now;
        connection_serve(connection, pool->command, waits[1].revents != 0, now);
        if (connection->state == CONNECTION_OPEN &&
            (pool->interrupts > 1 || is_overdue(pool, connection, now)))
            connection_abandon(connection, pool->interrupts > 1
                                               ? "it was interrupted again before its last results came"
                                               : "it has stopped answering");
    }
    if (pool->interrupts)
        pool_stop(pool);
}

/* The merged run has an opening and a closing line of its own. */
static bool is_routine(const char *line)
{
    return !*line || starts_with(line, "tracing ") || starts_with(line, "profiling ") ||
           starts_with(line, "command terminated with") || same(line, "the container has stopped") ||
           (strstr(line, " event") == line + strspn(line, "0123456789") && strstr(line, " lost, in "));
}

void pool_relay(struct pool *pool, struct connection *connection)
{
    struct text *said = &connection->said;
    char *rest = (char *)text_string(said);
    for (char *end; (end = memchr(rest, '\n', (size_t)(said->bytes + said->length - rest))); rest = end + 1) {
        *end = '\0';
        const char *line = rest + (starts_with(rest, "glim: ") ? strlen("glim: ") : 0);
        if (is_routine(line))
            continue;
        connection->last_taken.length = 0;
        text_add(&connection->last_taken, line);
        if (table_get(&pool->relayed, hash_string(line)) || pool->relayed.count > MOST_RELAYED)
            continue;
        table_put(&pool->relayed, hash_string(line), pool);
        if (pool->relayed.count > MOST_RELAYED)
            say("further messages from the nodes are left out");
        else
            say("%s: %s", connection->errand.source, line);
    }
    said->length -= (size_t)(rest - said->bytes);
    memmove(said->bytes, rest, said->length);
}
