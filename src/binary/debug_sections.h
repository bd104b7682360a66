/* A view of an ELF file in which the DWARF sections are not compressed.
 *
 * Inflating is nearly all of the time that opening debug data takes, and libdw would inflate every section at
 * once, with zlib. So the file is mapped privately with room after it, and the section headers are pointed at
 * that room. The sections that most questions never touch are filled in when first needed. */
#pragma once

#include "binary/image.h"

enum debug_part {
    DEBUG_CORE,
    DEBUG_LOCATIONS,
    DEBUG_LINES,
    DEBUG_FRAMES,
};

struct packed_section {
    enum debug_part part;
    const uint8_t *packed;
    uint8_t *unpacked;
    size_t packed_size, size;
    bool done;
};

struct debug_sections {
    Elf *elf;
    uint8_t *mapping;
    size_t mapping_size;
    bool has_info;
    VEC(struct packed_section) packed;
};

bool debug_sections_open(struct debug_sections *sections, const struct image *image, struct error *error);
/* False if the compressed data is corrupt. The sections then read as zeros. */
bool debug_sections_need(struct debug_sections *sections, enum debug_part part);
void debug_sections_close(struct debug_sections *sections);
