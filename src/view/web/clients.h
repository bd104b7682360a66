/* The server's connections, and the limits that keep slow or dead ones from costing much. Only the server's
 * thread comes here. */
#pragma once

#include "base/text.h"
#include "base/vec.h"
#include "view/web/server.h"

enum {
    MOST_CLIENTS = 64
};

/* Shared by the server, while it is the latest, and by the clients that it is being sent to. */
struct document {
    struct text text;
    unsigned references;
    bool is_final, is_superseded;
};

/* With one reference. Takes the text's memory. */
struct document *document_new(struct text *text, bool is_final);
/* NULL is fine. */
void document_release(struct document *document);

enum client_phase {
    CLIENT_ASKING,  /* it has yet to send a whole request */
    CLIENT_WAITING, /* suspended, until there is a fresh `wanted` */
    CLIENT_RESUMED,
    CLIENT_RECEIVING,
};

struct client {
    struct MHD_Connection *connection;
    int fd;
    enum client_phase phase;
    uint64_t since; /* when that began */
    enum web_document wanted;
    struct document *document; /* that it is receiving */
    bool is_trusted;           /* it has shown the token */
    bool is_dropped;
};

struct clients {
    VEC_FIELDS(struct client *);
};

struct client *clients_add(struct clients *clients, struct MHD_Connection *connection, int fd);
void clients_remove(struct clients *clients, struct client *client);
/* `document` is what it receives in that phase, or NULL. */
void client_enter(struct client *client, enum client_phase phase, struct document *document);
/* Drops those that take too long, crowd out newcomers, or hold too much of old documents. */
void clients_prune(struct clients *clients, uint64_t now);
