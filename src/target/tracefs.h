/* The files of tracefs, whether or not it is mounted. A zeroed `struct tracefs` is ready. */
#pragma once

#include "base/text.h"

struct tracefs {
    int root;
    bool opened;
};

/* Where tracefs is not mounted, this makes a mount that is attached nowhere and ends with its descriptor. */
bool tracefs_open(struct tracefs *tracefs, struct error *error);
void tracefs_close(struct tracefs *tracefs);
/* Replaces `out` with a file of an opened tracefs. False, with errno set, if it cannot be read. */
PRINTF_LIKE(3)
bool tracefs_read(const struct tracefs *tracefs, struct text *out, const char *path_format, ...);
