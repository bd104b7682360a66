/* Small text files, such as those of /proc and /sys, and folders. */
#pragma once

#include "base/text.h"

/* Replaces `out` with the file's first `limit` bytes. False, with errno set, if it cannot be read. */
bool file_read(const char *path, size_t limit, struct text *out);
/* Replaces `out` with the file's first line. */
bool file_read_line(const char *path, struct text *out);
/* Replaces `out` with what follows "key:" on the first line that has that key. */
bool file_read_field(const char *path, const char *key, struct text *out);
/* Removes a folder with all that is in it, following no link and entering no mount. */
void file_remove_tree(const char *path);
