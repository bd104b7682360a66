/* To be replaced by the comparison itself. */
#include "view/compare/compare.h"

void compare_write_text(struct text *out, struct compared before, struct compared after, uint32_t top)
{
    (void)before, (void)after, (void)top;
    text_add(out, "--compare is not written yet: see src/view/compare/compare.c\n");
}

void compare_write_json(struct text *out, struct compared before, struct compared after)
{
    (void)before, (void)after;
    text_add(out, "null");
}

bool compare_write_folded(struct text *out, struct compared before, struct compared after,
                          struct error *error)
{
    (void)out, (void)before, (void)after;
    return fail(error, "--compare is not written yet");
}
