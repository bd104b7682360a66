/* What the text forms of all answers share. */
#pragma once

#include "base/text.h"

/* "|@@@@    |" and a newline; `tallest` fills the `width`. */
static inline void draw_bar(struct text *out, uint64_t count, uint64_t tallest, size_t width)
{
    /* Single precision, to round as bpftrace does. */
    size_t filled = tallest ? (size_t)((float)count / (float)tallest * (float)width) : 0;
    text_char(out, '|');
    for (size_t i = 0; i < width; i++)
        text_char(out, i < filled ? '@' : ' ');
    text_add(out, "|\n");
}

/* Rounds down, so that a partial answer never claims 100%. */
static inline void draw_partial_mark(struct text *out, double watched)
{
    unsigned tenths = (unsigned)(watched * 1000);
    text_format(out, "partial: watched %u.%u%% of the time\n", tenths / 10, tenths % 10);
}
