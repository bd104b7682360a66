/* Where results go. Writing never blocks, so that a stalled reader cannot keep probes on past their time. */
#pragma once

#include "base/text.h"

struct output {
    struct text pending;
    size_t written; /* of `pending` */
    const char *name;
    int fd;
    bool owns_fd, is_socket, colour;
    bool is_terminal; /* so text from a target must be escaped */
    bool can_redraw;  /* a terminal whose cursor can be moved */
    int failure;      /* an errno value. After one, all output is dropped. */
};

/* Standard output if `path` is NULL. A file is for its owner alone, since values can be secrets. */
bool output_open(struct output *output, const char *path, struct error *error);
/* Writes what can be written now. True if nothing is left. */
bool output_flush(struct output *output);
/* Writes everything, unless the reader takes nothing for `patience` milliseconds or `interrupt` becomes
 * readable. Either may be negative. */
void output_drain(struct output *output, int patience, int interrupt);
/* False if something could not be written, other than because the reader went away. */
bool output_close(struct output *output, struct error *error);

/* Enough to be worth a write. */
static inline bool output_is_full(const struct output *output)
{
    return output->pending.length >= (size_t)128 * 1024;
}

/* One line on standard error, after "glim: ". Control characters in it are escaped. */
PRINTF_LIKE(1) void say(const char *format, ...);
void say_error(const struct error *error);
