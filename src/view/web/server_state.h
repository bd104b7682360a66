/* What the files of the server share. */
#pragma once

#include "view/web/clients.h"
#include "view/web/listener.h"
#include "view/web/token.h"

#include <microhttpd.h>
#include <pthread.h>
#include <stdatomic.h>

struct web_server {
    struct listener listener;
    struct token token;
    struct text url;
    int bell; /* an eventfd that wakes the thread */
    pthread_t thread;
    bool has_thread;

    /* All that passes between the two threads. */
    atomic_bool wants[WEB_DOCUMENTS], is_closing;
    _Atomic(struct document *) published[WEB_DOCUMENTS];

    /* The server's thread's own, while it runs. */
    struct MHD_Daemon *daemon;
    struct clients clients;
    struct document *page, *latest[WEB_DOCUMENTS];
    uint64_t state_asked_at;
    bool has_sent_final_state, has_stopped_waiting;
};

/* The library's callbacks. Their context is the server. */
enum MHD_Result request_handle(void *context, struct MHD_Connection *connection, const char *path,
                               const char *method, const char *version, const char *body, size_t *body_size,
                               void **request);
void request_end(void *context, struct MHD_Connection *connection, void **request,
                 enum MHD_RequestTerminationCode how);
