/* The parts of a `start` record as text for a terminal. */
#pragma once

#include "event/value.h"

/* A string goes without its quotes. */
void setting_write(struct text *out, const struct value *value);
/* In quotes, if a shell would need them. */
void word_write(struct text *out, const char *word);
/* Its `argv`, with a NULL at the end. */
const char **command_line_of(struct arena *arena, const struct value *start);
