/* What the formats that hold one flame graph have in common. */
#pragma once

#include "view/digest/digest.h"

typedef void flame_writer(struct output *output, const struct digest_flame *flame,
                          const struct digest_facts *facts);

/* Fails if the run has no stacks. `format` is named in the error. */
bool first_flame_write(struct output *output, const struct digest *digest, flame_writer *write,
                       const char *format, struct error *error);

/* Writes out what has gathered, once that is enough. */
static inline void output_keep_up(struct output *output)
{
    if (output_is_full(output))
        output_drain(output, -1, -1);
}
