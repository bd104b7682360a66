/* The containers that gave no result. While none has given one, they are held back: if none does, one line is
 * enough. A zeroed one is empty and ready. */
#pragma once

#include "run/outcome.h"

struct failures {
    VEC(const char *) held;
    struct arena arena;
    struct error first;
    const char *first_source;
    size_t count;
    bool differ;
    int status; /* of the first */
};

/* `node` may be "". */
void failures_add(struct failures *failures, const char *source, const char *node, const struct error *reason,
                  int status);
/* Makes gaps of those that are held. */
void failures_release(struct failures *failures, struct outcome *outcome);
/* For a run that had nothing but failures: sets the error, and returns the exit status. */
int failures_conclude(const struct failures *failures, struct error *error);
void failures_free(struct failures *failures);
