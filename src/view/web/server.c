/* The server's thread, and what the tracing thread does to it. The library has no thread of its own, and is
 * called only from this one, so nothing needs a lock. */
#include "base/clock.h"
#include "view/web/server_state.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <sys/eventfd.h>
#include <unistd.h>

#define LONGEST_WAIT (2 * SECOND)
/* At the end: how lately a page must have asked, how long it then gets, and how long any other answer does.
 */
#define PAGE_IS_OPEN (2 * SECOND)
#define PAGE_GRACE (1200 * MILLISECOND)
#define ANSWER_GRACE (200 * MILLISECOND)

enum {
    TICK_MILLISECONDS = 100,
    /* The library accepts several at a time, before any can be dropped. */
    MOST_CONNECTIONS = MOST_CLIENTS + 16,
    BYTES_PER_CONNECTION = 32 * 1024,
    IDLE_SECONDS = 15,
};

struct web_server *web_server_open(const char *address, const char *token, struct error *error)
{
    struct web_server *server = allocate_zeroed(1, sizeof *server);
    server->bell = -1;
    if (!token_make(&server->token, token, error) || !listener_open(&server->listener, address, error)) {
        free(server);
        return NULL;
    }
    text_format(&server->url, "http://%s:%u/?token=%s", server->listener.in_url, server->listener.port,
                server->token.text);
    text_string(&server->url);
    return server;
}

static void note_connection(void *context, struct MHD_Connection *connection, void **client,
                            enum MHD_ConnectionNotificationCode what)
{
    struct web_server *server = context;
    if (what == MHD_CONNECTION_NOTIFY_STARTED)
        *client =
            clients_add(&server->clients, connection,
                        MHD_get_connection_info(connection, MHD_CONNECTION_INFO_CONNECTION_FD)->connect_fd);
    else
        clients_remove(&server->clients, *client);
}

static void resume_waiting(struct web_server *server, enum web_document wanted, uint64_t since_before)
{
    vec_each (each, &server->clients) {
        struct client *client = *each;
        if (client->phase == CLIENT_WAITING && client->wanted == wanted && client->since < since_before) {
            client->phase = CLIENT_RESUMED;
            MHD_resume_connection(client->connection);
        }
    }
}

static void take_published(struct web_server *server, uint64_t now)
{
    for (enum web_document kind = 0; kind < WEB_DOCUMENTS; kind++) {
        struct document *fresh = atomic_exchange(&server->published[kind], NULL);
        if (fresh && server->latest[kind]) {
            server->latest[kind]->is_superseded = true;
            document_release(server->latest[kind]);
        }
        if (fresh)
            server->latest[kind] = fresh;
        resume_waiting(server, kind,
                       fresh || server->has_stopped_waiting ? UINT64_MAX : now - MIN(now, LONGEST_WAIT));
    }
}

static void serve(struct web_server *server)
{
    const uint64_t now = monotonic_now();
    take_published(server, now);
    MHD_run(server->daemon);
    clients_prune(&server->clients, now);
}

static void await_work(struct web_server *server)
{
    int patience = server->clients.count || server->has_stopped_waiting ? TICK_MILLISECONDS : -1;
    MHD_UNSIGNED_LONG_LONG due;
    if (MHD_get_timeout(server->daemon, &due) == MHD_YES)
        patience = (int)MIN(due, TICK_MILLISECONDS);
    struct pollfd waits[] = {
        {.fd = server->bell, .events = POLLIN},
        {.fd = MHD_get_daemon_info(server->daemon, MHD_DAEMON_INFO_EPOLL_FD)->epoll_fd, .events = POLLIN},
    };
    eventfd_t rings;
    if (poll(waits, COUNT_OF(waits), patience) > 0 && waits[0].revents)
        eventfd_read(server->bell, &rings);
}

/* How long the end may be put off for what is still to be sent. */
static uint64_t grace(const struct web_server *server, uint64_t closed_at)
{
    const struct document *state = server->latest[WEB_STATE];
    if (state && state->is_final && !server->has_sent_final_state && server->state_asked_at &&
        server->state_asked_at + PAGE_IS_OPEN > closed_at)
        return PAGE_GRACE;
    vec_each (client, &server->clients)
        if ((*client)->phase != CLIENT_ASKING)
            return ANSWER_GRACE;
    return 0;
}

static void *run(void *context)
{
    struct web_server *server = context;
    while (!atomic_load(&server->is_closing)) {
        serve(server);
        await_work(server);
    }
    /* The library must not be stopped while any connection is suspended. */
    server->has_stopped_waiting = true;
    const uint64_t closed_at = monotonic_now();
    for (serve(server); monotonic_now() < closed_at + grace(server, closed_at); serve(server))
        await_work(server);
    return NULL;
}

/* It inherits a mask that leaves every signal to the tracing thread. */
static int start_thread(struct web_server *server)
{
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    const int failure = pthread_create(&server->thread, NULL, run, server);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    server->has_thread = !failure;
    if (!failure)
        pthread_setname_np(server->thread, "glim-web");
    return failure;
}

bool web_server_start(struct web_server *server, const struct text *page, struct error *error)
{
    struct text copy = {0};
    text_append(&copy, page->bytes, page->length);
    server->page = document_new(&copy, false);
    server->bell = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    struct MHD_OptionItem options[] = {
        {MHD_OPTION_LISTEN_SOCKET, server->listener.fd, NULL},
        {MHD_OPTION_CONNECTION_LIMIT, MOST_CONNECTIONS, NULL},
        {MHD_OPTION_CONNECTION_MEMORY_LIMIT, BYTES_PER_CONNECTION, NULL},
        {MHD_OPTION_CONNECTION_TIMEOUT, IDLE_SECONDS, NULL},
        {MHD_OPTION_NOTIFY_CONNECTION, (intptr_t)note_connection, server},
        {MHD_OPTION_NOTIFY_COMPLETED, (intptr_t)request_end, server},
        {MHD_OPTION_END, 0, NULL},
    };
    if (server->bell >= 0)
        server->daemon = MHD_start_daemon(MHD_USE_EPOLL | MHD_ALLOW_SUSPEND_RESUME, 0, NULL, NULL,
                                          request_handle, server, MHD_OPTION_ARRAY, options, MHD_OPTION_END);
    const int failure = server->daemon ? start_thread(server) : errno;
    return server->has_thread || fail_errno(error, failure, "cannot start the server for --web");
}

const char *web_server_url(const struct web_server *server)
{
    return server->url.bytes;
}

bool web_server_is_exposed(const struct web_server *server)
{
    return server->listener.is_exposed;
}

bool web_server_wants(const struct web_server *server, enum web_document document)
{
    return atomic_load_explicit(&server->wants[document], memory_order_relaxed);
}

/* The wish is cleared first, so a request that comes meanwhile gets either this document or the next. */
void web_server_publish(struct web_server *server, enum web_document document, struct text *text,
                        bool is_final)
{
    atomic_store(&server->wants[document], false);
    document_release(atomic_exchange(&server->published[document], document_new(text, is_final)));
    eventfd_write(server->bell, 1);
}

void web_server_close(struct web_server *server)
{
    if (!server)
        return;
    atomic_store(&server->is_closing, true);
    if (server->has_thread) {
        eventfd_write(server->bell, 1);
        pthread_join(server->thread, NULL);
    }
    /* This frees the port even if a process that glim forked still has the socket. */
    shutdown(server->listener.fd, SHUT_RDWR);
    if (server->daemon)
        MHD_stop_daemon(server->daemon);
    else
        close_fd(&server->listener.fd);
    for (enum web_document kind = 0; kind < WEB_DOCUMENTS; kind++) {
        document_release(atomic_load(&server->published[kind]));
        document_release(server->latest[kind]);
    }
    document_release(server->page);
    vec_free(&server->clients);
    close_fd(&server->bell);
    text_free(&server->url);
    free(server);
}
