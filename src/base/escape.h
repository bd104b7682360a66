/* UTF-8, and writing text that came from a target so that it stays text. */
#pragma once

#include "base/text.h"

bool utf8_valid(const uint8_t *bytes, size_t length);
/* The length without a last character that a cut left incomplete. */
size_t utf8_trim(const uint8_t *bytes, size_t length);

/* For a terminal. Control characters, invalid bytes and characters that reorder a line become escapes. */
void escape_plain(struct text *out, const char *string);
/* The same, in double quotes. */
void escape_quoted(struct text *out, const void *bytes, size_t length);
/* A JSON string that is also safe on a terminal and inside HTML. Invalid bytes become U+FFFD. */
void escape_json(struct text *out, const void *bytes, size_t length);

static inline void escape_json_string(struct text *out, const char *string)
{
    escape_json(out, string, strlen(string));
}
