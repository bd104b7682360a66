/* The ids of a build, without reading the rest of its file. */
#pragma once

#include "binary/build.h"

struct build_notes {
    struct build_id gnu, go;
};

/* Both are empty for what is no ELF file. */
struct build_notes build_notes_read(const char *path);
