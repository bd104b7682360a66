/* The small text files of /proc and /sys. */
#pragma once

#include "base/text.h"

/* Replaces `out` with the file's first `limit` bytes. False, with errno set, if it cannot be read. */
bool file_read(const char *path, size_t limit, struct text *out);
/* Replaces `out` with the file's first line. */
bool file_read_line(const char *path, struct text *out);
/* Replaces `out` with what follows "key:" on the first line that has that key. */
bool file_read_field(const char *path, const char *key, struct text *out);
