#include "view/web/page.h"

#include <libdeflate.h>
#include <stdlib.h>

extern const uint8_t page_gzip_start[], page_gzip_end[];

#define STATE_TAG "<script type=\"application/json\" id=\"state\">"

/* The data is the build's own, so this can only fail for want of memory, which is fatal everywhere. */
static void inflate_page(struct text *page)
{
    size_t stored = (uintptr_t)page_gzip_end - (uintptr_t)page_gzip_start;
    uint32_t size; /* gzip ends with it */
    memcpy(&size, page_gzip_start + stored - sizeof size, sizeof size);
    struct libdeflate_decompressor *inflater = libdeflate_alloc_decompressor();
    if (!inflater || libdeflate_gzip_decompress(inflater, page_gzip_start, stored, text_room(page, size),
                                                size, &page->length) != LIBDEFLATE_SUCCESS)
        abort();
    libdeflate_free_decompressor(inflater);
}

void page_write(struct text *out, const struct text *state)
{
    struct text page = {0};
    inflate_page(&page);
    const char *start = text_string(&page);
    const char *rest = strstr(start, STATE_TAG) + strlen(STATE_TAG);
    text_append(out, start, (size_t)(rest - start));
    if (state)
        text_append(out, state->bytes, state->length);
    text_add(out, rest);
    text_free(&page);
}
