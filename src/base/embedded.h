/* Files that the build compressed and put into the executable. */
#pragma once

#include "base/text.h"

/* The contents of the gzip file between the two symbols, for the caller to free. */
struct text embedded_unpack(const uint8_t *start, const uint8_t *end);
