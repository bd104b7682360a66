#include "view/web/listener.h"

#include "base/memory.h"

#include <arpa/inet.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define LOOPBACK "127.0.0.1"

union address {
    struct sockaddr any;
    struct sockaddr_in v4;
    struct sockaddr_in6 v6;
};

/* Splits "NAME", "NAME:PORT" or "[NAME]:PORT". Gives the port's digits, which may be none, or NULL. */
static const char *split(const char *text, char name[NI_MAXHOST])
{
    const bool is_bracketed = *text == '[';
    const char *start = text + is_bracketed, *end = strchrnul(start, is_bracketed ? ']' : ':');
    if ((is_bracketed && !*end) || end - start >= NI_MAXHOST)
        return NULL;
    snprintf(name, NI_MAXHOST, "%.*s", (int)(end - start), start);
    end += is_bracketed;
    if (!*end)
        return end;
    return *end == ':' && !end[1 + strspn(end + 1, "0123456789")] ? end + 1 : NULL;
}

static bool read_literal(const char *name, union address *address)
{
    *address = (union address){.v6 = {0}};
    if (inet_pton(AF_INET, name, &address->v4.sin_addr) == 1)
        address->any.sa_family = AF_INET;
    else if (inet_pton(AF_INET6, name, &address->v6.sin6_addr) == 1)
        address->any.sa_family = AF_INET6;
    return address->any.sa_family;
}

static bool is_loopback(const union address *address)
{
    if (address->any.sa_family == AF_INET)
        return ntohl(address->v4.sin_addr.s_addr) >> IN_CLASSA_NSHIFT == IN_LOOPBACKNET;
    const struct in6_addr *v6 = &address->v6.sin6_addr;
    return IN6_IS_ADDR_LOOPBACK(v6) || (IN6_IS_ADDR_V4MAPPED(v6) && v6->s6_addr[12] == IN_LOOPBACKNET);
}

static bool parse(struct listener *listener, const char *text, struct error *error)
{
    const char *port = text[strspn(text, "0123456789")] ? split(text, listener->name) : text;
    if (!port || !*port)
        return fail(error, "--web takes PORT, ADDR:PORT or [IPV6]:PORT, such as 8080, and not '%s'", text);
    if (strtoul(port, NULL, 10) > UINT16_MAX)
        return fail(error, "--web: there is no port %s; give one up to 65535, or 0 for any free one", port);
    listener->port = (unsigned)strtoul(port, NULL, 10);
    if (!*listener->name || strcasecmp(listener->name, "localhost") == 0)
        strcpy(listener->name, LOOPBACK);
    return true;
}

bool listener_check(const char *address, struct error *error)
{
    return parse(&(struct listener){0}, address, error);
}

static bool resolve(const char *name, union address *address, struct error *error)
{
    if (read_literal(name, address))
        return true;
    /* The resolver would take "0" for every interface, and "10.1" for 10.0.0.1. */
    if (!name[strspn(name, "0123456789.")])
        return fail(error, "--web: '%s' is not an address; give one such as " LOOPBACK, name);
    struct addrinfo *found;
    const int failure = getaddrinfo(name, NULL, &(struct addrinfo){.ai_socktype = SOCK_STREAM}, &found);
    if (failure)
        return fail(error, "--web: cannot find the address '%s': %s; give one such as " LOOPBACK, name,
                    gai_strerror(failure));
    memcpy(address, found->ai_addr, MIN(found->ai_addrlen, sizeof *address));
    freeaddrinfo(found);
    return true;
}

static bool explain(const struct listener *listener, int number, struct error *error)
{
    if (number == EADDRINUSE)
        return fail(error, "--web: port %u is in use; choose another, or 0 for any free one", listener->port);
    if (number == EACCES && listener->port < IPPORT_RESERVED)
        return fail(error, "--web: port %u needs CAP_NET_BIND_SERVICE; choose one from 1024 up",
                    listener->port);
    if (number == EADDRNOTAVAIL)
        return fail(error, "--web: %s is not an address of this machine; give one that is, or only a port",
                    listener->name);
    return fail_errno(error, number, "--web: cannot listen on port %u of %s", listener->port, listener->name);
}

static void describe(struct listener *listener, const union address *address)
{
    const bool is_v4 = address->any.sa_family == AF_INET;
    char digits[INET6_ADDRSTRLEN];
    if (is_v4 ? address->v4.sin_addr.s_addr == INADDR_ANY : IN6_IS_ADDR_UNSPECIFIED(&address->v6.sin6_addr))
        snprintf(digits, sizeof digits, "%s", is_v4 ? LOOPBACK : "::1");
    else
        inet_ntop(address->any.sa_family,
                  is_v4 ? (const void *)&address->v4.sin_addr : &address->v6.sin6_addr, digits,
                  sizeof digits);
    snprintf(listener->in_url, sizeof listener->in_url, is_v4 ? "%s" : "[%s]", digits);
    listener->port = ntohs(is_v4 ? address->v4.sin_port : address->v6.sin6_port);
    listener->is_exposed = !is_loopback(address);
    gethostname(listener->machine, sizeof listener->machine - 1);
}

bool listener_open(struct listener *listener, const char *text, struct error *error)
{
    *listener = (struct listener){.fd = -1};
    union address address;
    if (!parse(listener, text, error) || !resolve(listener->name, &address, error))
        return false;
    const bool is_v4 = address.any.sa_family == AF_INET;
    *(is_v4 ? &address.v4.sin_port : &address.v6.sin6_port) = htons((uint16_t)listener->port);
    socklen_t size = is_v4 ? sizeof address.v4 : sizeof address.v6;
    listener->fd = socket(address.any.sa_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (listener->fd < 0 || setsockopt(listener->fd, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int)) != 0 ||
        bind(listener->fd, &address.any, size) != 0 || listen(listener->fd, SOMAXCONN) != 0 ||
        getsockname(listener->fd, &address.any, &size) != 0) {
        explain(listener, errno, error);
        close_fd(&listener->fd);
        return false;
    }
    describe(listener, &address);
    return true;
}

bool listener_answers_to(const struct listener *listener, const char *host)
{
    char name[NI_MAXHOST];
    if (!host || !split(host, name) || !*name)
        return false;
    union address address;
    if (read_literal(name, &address))
        return listener->is_exposed || is_loopback(&address);
    return strcasecmp(name, "localhost") == 0 || strcasecmp(name, listener->name) == 0 ||
           (listener->is_exposed && strcasecmp(name, listener->machine) == 0);
}
