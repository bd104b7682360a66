#include "view/web/clients.h"

#include "base/clock.h"

#include <sys/socket.h>

/* These hold however steadily a client trickles. */
#define TIME_TO_ASK (10 * SECOND)
#define TIME_TO_RECEIVE (60 * SECOND)
#define MOST_OLD_BYTES ((size_t)32 * 1024 * 1024)

struct document *document_new(struct text *text, bool is_final)
{
    struct document *document = allocate_zeroed(1, sizeof *document);
    *document = (struct document){.text = *text, .references = 1, .is_final = is_final};
    *text = (struct text){0};
    return document;
}

void document_release(struct document *document)
{
    if (!document || --document->references)
        return;
    text_free(&document->text);
    free(document);
}

struct client *clients_add(struct clients *clients, struct MHD_Connection *connection, int fd)
{
    struct client *client = allocate_zeroed(1, sizeof *client);
    *client = (struct client){.connection = connection, .fd = fd, .since = monotonic_now()};
    vec_push(clients, client);
    return client;
}

void clients_remove(struct clients *clients, struct client *client)
{
    for (size_t i = 0; i < clients->count; i++)
        if (clients->items[i] == client)
            clients->items[i] = clients->items[--clients->count];
    document_release(client->document);
    free(client);
}

void client_enter(struct client *client, enum client_phase phase, struct document *document)
{
    if (document)
        document->references++;
    document_release(client->document);
    client->document = document;
    client->phase = phase;
    client->since = monotonic_now();
}

/* The library then finds the connection broken, and closes it. Without lingering, the kernel too lets go of
 * what was not sent. */
static void drop(struct client *client)
{
    if (client->phase == CLIENT_RECEIVING)
        setsockopt(client->fd, SOL_SOCKET, SO_LINGER, &(struct linger){.l_onoff = 1}, sizeof(struct linger));
    shutdown(client->fd, SHUT_RDWR);
    client->is_dropped = true;
}

/* Trusted ones first, and then the newest. */
static int by_claim(const void *left, const void *right)
{
    const struct client *a = *(struct client *const *)left, *b = *(struct client *const *)right;
    return a->is_trusted != b->is_trusted ? COMPARE(b->is_trusted, a->is_trusted)
                                          : COMPARE(b->since, a->since);
}

/* A document that several share counts for the first of them. */
static size_t old_bytes_added_by(const struct clients *clients, size_t index)
{
    const struct document *document = clients->items[index]->document;
    for (size_t i = 0; i < index; i++)
        if (clients->items[i]->document == document && !clients->items[i]->is_dropped)
            return 0;
    return document && document->is_superseded ? document->text.length : 0;
}

void clients_prune(struct clients *clients, uint64_t now)
{
    vec_sort(clients, by_claim);
    size_t kept = 0, old_bytes = 0;
    for (size_t i = 0; i < clients->count; i++) {
        struct client *client = clients->items[i];
        if (client->is_dropped)
            continue;
        const size_t added = old_bytes_added_by(clients, i);
        /* Some places are always left to newcomers, who have had no chance to show the token. */
        const size_t places = client->is_trusted ? MOST_CLIENTS * 3 / 4 : MOST_CLIENTS;
        const bool is_late = now > client->since + (client->document ? TIME_TO_RECEIVE : TIME_TO_ASK),
                   is_hoarding = added && old_bytes && old_bytes + added > MOST_OLD_BYTES;
        if (is_late || is_hoarding || kept >= places) {
            drop(client);
        } else {
            kept++;
            old_bytes += added;
        }
    }
}
