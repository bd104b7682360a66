/* printf's formats, as bpftrace has them. */
#pragma once

#include "base/error.h"

#include <stddef.h>

/* One conversion, and the text before it. After the last, `letter` is 0 and there is only text. */
struct format_part {
    const char *text; /* "%%" is still doubled in it */
    size_t text_length;
    char letter;          /* d i u x X o c p s, f e g, or r for a buffer */
    char flags[8];        /* those among "-+ #0", NUL-terminated */
    int width, precision; /* -1 if not given */
    unsigned size;        /* of an integer, in bytes: 4 unless a length modifier says otherwise */
    char buffer_style;    /* after %r: 'x', 'h' or 0 */
};

/* Reads the part at *format and moves past it. False, with the error set, for one that is malformed or too
 * wide. */
bool format_next(const char **format, struct format_part *out, struct error *error);
