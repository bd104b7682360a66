#include "base/embedded.h"

#include <libdeflate.h>
#include <stdlib.h>

/* The data is the build's own, so this can only fail for want of memory, which is fatal everywhere. */
struct text embedded_unpack(const uint8_t *start, const uint8_t *end)
{
    const size_t stored = (uintptr_t)end - (uintptr_t)start;
    uint32_t size; /* gzip ends with it */
    memcpy(&size, start + stored - sizeof size, sizeof size);
    struct text file = {0};
    struct libdeflate_decompressor *inflater = libdeflate_alloc_decompressor();
    if (!inflater || libdeflate_gzip_decompress(inflater, start, stored, text_room(&file, size), size,
                                                &file.length) != LIBDEFLATE_SUCCESS)
        abort();
    libdeflate_free_decompressor(inflater);
    return file;
}
