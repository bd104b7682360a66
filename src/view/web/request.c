/* One request: who may ask, and what they get. */
#include "base/clock.h"
#include "base/match.h"
#include "view/web/server_state.h"

#define POLICY                                                                                         \
    "default-src 'none'; script-src 'unsafe-inline'; style-src 'unsafe-inline'; img-src data: blob:; " \
    "connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'"

static const struct route {
    const char *path, *type;
} routes[WEB_DOCUMENTS] = {
    [WEB_STATE] = {"/state", "application/json"},
    [WEB_METRICS] = {"/metrics", "text/plain; version=0.0.4; charset=utf-8"},
};

/* The bytes must last until the request ends. */
static enum MHD_Result respond(struct MHD_Connection *connection, unsigned status, const char *type,
                               const char *bytes, size_t length)
{
    const char *const headers[][2] = {
        {"Content-Type", type},
        {"Cache-Control", "no-store"},
        {"X-Content-Type-Options", "nosniff"},
        {"Referrer-Policy", "no-referrer"},
        {"X-Frame-Options", "DENY"},
        {"Cross-Origin-Resource-Policy", "same-origin"},
        {"Content-Security-Policy", POLICY},
        {"WWW-Authenticate", status == MHD_HTTP_UNAUTHORIZED ? "Bearer realm=\"glim\"" : NULL},
        {"Allow", status == MHD_HTTP_METHOD_NOT_ALLOWED ? "GET, HEAD" : NULL},
        {"Retry-After", status == MHD_HTTP_SERVICE_UNAVAILABLE ? "1" : NULL},
    };
    struct MHD_Response *response =
        MHD_create_response_from_buffer(length, (void *)bytes, MHD_RESPMEM_PERSISTENT);
    if (!response)
        return MHD_NO;
    enum MHD_Result result = MHD_YES;
    for (size_t i = 0; result == MHD_YES && i < COUNT_OF(headers); i++)
        if (headers[i][1])
            result = MHD_add_response_header(response, headers[i][0], headers[i][1]);
    if (result == MHD_YES)
        result = MHD_queue_response(connection, status, response);
    MHD_destroy_response(response);
    return result;
}

static enum MHD_Result refuse(struct MHD_Connection *connection, unsigned status, const char *reason)
{
    return respond(connection, status, "text/plain; charset=utf-8", reason, strlen(reason));
}

static enum MHD_Result send_document(struct client *client, const char *type, struct document *document)
{
    client_enter(client, CLIENT_RECEIVING, document);
    if (!document)
        return refuse(client->connection, MHD_HTTP_SERVICE_UNAVAILABLE,
                      "glim has no results yet. Try again in a moment.\n");
    return respond(client->connection, MHD_HTTP_OK, type, document->text.bytes, document->text.length);
}

static bool has_token(const struct web_server *server, struct MHD_Connection *connection)
{
    static const char key[] = "token", scheme[] = "Bearer ";
    const char *offered = NULL;
    size_t length = 0;
    MHD_lookup_connection_value_n(connection, MHD_GET_ARGUMENT_KIND, key, strlen(key), &offered, &length);
    if (offered && token_matches(&server->token, offered, length))
        return true;
    offered = MHD_lookup_connection_value(connection, MHD_HEADER_KIND, "Authorization");
    if (!offered || strncasecmp(offered, scheme, strlen(scheme)) != 0)
        return false;
    offered += strlen(scheme);
    offered += strspn(offered, " ");
    return token_matches(&server->token, offered, strlen(offered));
}

/* Called once the headers are in. A refusal now also closes the connection, with any body unread. */
static enum MHD_Result screen(const struct web_server *server, struct client *client, const char *method)
{
    struct MHD_Connection *connection = client->connection;
    if (!listener_answers_to(&server->listener,
                             MHD_lookup_connection_value(connection, MHD_HEADER_KIND, "Host")))
        return refuse(connection, MHD_HTTP_FORBIDDEN,
                      "glim does not answer to the name in this request's Host header. Use localhost, or the "
                      "IP address that glim listens on.\n");
    if (!has_token(server, connection))
        return refuse(connection, MHD_HTTP_UNAUTHORIZED,
                      "The token is missing or wrong. Open the whole URL that glim printed when it started, "
                      "with its ?token=, or send the header \"Authorization: Bearer TOKEN\".\n");
    if (!same(method, "GET") && !same(method, "HEAD"))
        return refuse(connection, MHD_HTTP_METHOD_NOT_ALLOWED, "glim's server is read-only. Use GET.\n");
    client->is_trusted = true;
    return MHD_YES;
}

static enum MHD_Result serve_fresh(struct web_server *server, struct client *client, enum web_document wanted)
{
    struct document *latest = server->latest[wanted];
    client->wanted = wanted;
    if (wanted == WEB_STATE)
        server->state_asked_at = monotonic_now();
    if (client->phase == CLIENT_RESUMED || server->has_stopped_waiting || (latest && latest->is_final))
        return send_document(client, routes[wanted].type, latest);
    client_enter(client, CLIENT_WAITING, NULL);
    MHD_suspend_connection(client->connection);
    atomic_store(&server->wants[wanted], true);
    return MHD_YES;
}

/* NOLINTBEGIN(readability-non-const-parameter): the library decides these types */
enum MHD_Result request_handle(void *context, struct MHD_Connection *connection, const char *path,
                               const char *method, const char *version, const char *body, size_t *body_size,
                               void **request)
/* NOLINTEND(readability-non-const-parameter) */
{
    (void)version;
    (void)body;
    struct web_server *server = context;
    struct client *client =
        MHD_get_connection_info(connection, MHD_CONNECTION_INFO_SOCKET_CONTEXT)->socket_context;
    if (!*request) {
        *request = client;
        return screen(server, client, method);
    }
    if (*body_size)
        return MHD_NO;
    if (same(path, "/"))
        return send_document(client, "text/html; charset=utf-8", server->page);
    for (enum web_document wanted = 0; wanted < WEB_DOCUMENTS; wanted++)
        if (same(path, routes[wanted].path))
            return serve_fresh(server, client, wanted);
    return refuse(connection, MHD_HTTP_NOT_FOUND, "glim serves its page at / and its metrics at /metrics.\n");
}

void request_end(void *context, struct MHD_Connection *connection, void **request,
                 enum MHD_RequestTerminationCode how)
{
    (void)connection;
    struct web_server *server = context;
    struct client *client = *request;
    if (!client)
        return;
    if (how == MHD_REQUEST_TERMINATED_COMPLETED_OK && client->document && client->document->is_final &&
        client->wanted == WEB_STATE)
        server->has_sent_final_state = true;
    client_enter(client, CLIENT_ASKING, NULL);
    *request = NULL;
}
