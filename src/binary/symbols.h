/* Fills in an image's symbols and imports. The look-ups are declared in image.h. */
#pragma once

#include "binary/image.h"

void symbols_read(struct image *image);
