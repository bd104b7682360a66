/* From text to trees. Everything is put in the arena. */
#pragma once

#include "script/syntax.h"

struct script_input {
    const char *name, *text;
    size_t size;
    const char *const *parameters; /* $1 and on. $# becomes an integer. */
    size_t parameter_count;
};

/* Accepts a byte order mark, a shebang line and CRLF. */
bool script_parse(struct arena *arena, const struct script_input *input, struct script *out,
                  struct error *error);
/* NULL on failure. */
const struct node *script_parse_expression(struct arena *arena, const char *name, const char *text,
                                           struct error *error);
/* One probe, as for `ask -l`. NULL on failure. */
const struct probe_spec *script_parse_probe(struct arena *arena, const char *text, struct error *error);
