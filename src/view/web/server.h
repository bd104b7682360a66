/* The HTTP server behind --web. It has a thread of its own, which never sees the run: the tracing thread asks
 * now and then what is wanted, and hands over finished documents. So no browser can hold that thread up. */
#pragma once

#include "base/text.h"

enum web_document {
    WEB_STATE,   /* /state: JSON for the page */
    WEB_METRICS, /* /metrics */
    WEB_DOCUMENTS
};

struct web_server;

/* Listens at "PORT", "ADDR:PORT" or "[ADDR]:PORT"; port 0 is any free one. `token` is NULL for a random one.
 * No thread starts yet. */
struct web_server *web_server_open(const char *address, const char *token, struct error *error);
/* Starts to answer. `page` is copied, and served at /. */
bool web_server_start(struct web_server *server, const struct text *page, struct error *error);
/* With the token. */
const char *web_server_url(const struct web_server *server);
/* Whether other machines can reach it. */
bool web_server_is_exposed(const struct web_server *server);

/* Whether a request waits for a fresh one. It costs one atomic load. A request that has waited for two
 * seconds gets the last one. */
bool web_server_wants(const struct web_server *server, enum web_document document);
/* Takes the text's memory, and leaves it empty. After one that `is_final`, requests no longer wait. */
void web_server_publish(struct web_server *server, enum web_document document, struct text *text,
                        bool is_final);
/* If a page has been asking for the state lately, it is given a moment to fetch the final one. NULL is fine.
 */
void web_server_close(struct web_server *server);
