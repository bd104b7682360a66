#include "view/web/page.h"

#include "base/embedded.h"

extern const uint8_t page_gzip_start[], page_gzip_end[];

#define STATE_TAG "<script type=\"application/json\" id=\"state\">"

void page_write(struct text *out, const struct text *state)
{
    struct text page = embedded_unpack(page_gzip_start, page_gzip_end);
    const char *start = text_string(&page);
    const char *rest = strstr(start, STATE_TAG) + strlen(STATE_TAG);
    text_append(out, start, (size_t)(rest - start));
    if (state)
        text_append(out, state->bytes, state->length);
    text_add(out, rest);
    text_free(&page);
}
