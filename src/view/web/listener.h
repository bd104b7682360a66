/* The socket that --web listens on, and the names by which it may be asked for. */
#pragma once

#include "base/error.h"

#include <netdb.h>

struct listener {
    int fd;
    unsigned port;
    bool is_exposed;          /* to other machines */
    char name[NI_MAXHOST];    /* the address as it was given */
    char in_url[NI_MAXHOST];  /* one that reaches it from this machine, in brackets if it is IPv6 */
    char machine[NI_MAXHOST]; /* this machine's name */
};

/* At "PORT", "ADDR:PORT" or "[ADDR]:PORT". */
bool listener_open(struct listener *listener, const char *address, struct error *error);
/* Whether that would be understood. */
bool listener_check(const char *address, struct error *error);
/* Whether a Host header, which may be NULL, is one that a stranger's DNS cannot have pointed here. Any port
 * will do, since tunnels change it. */
bool listener_answers_to(const struct listener *listener, const char *host);
