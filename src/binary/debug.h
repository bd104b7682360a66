/* A file's DWARF, and finding a function's entry in it. */
#pragma once

#include "base/arena.h"
#include "binary/debug_sections.h"
#include "binary/die.h"

struct unit {
    Dwarf_Die die;
    bool indexed;
};

struct unit_range {
    uint64_t start, end;
    size_t unit;
};

struct debug {
    const struct image *image;
    struct debug_sections sections;
    Dwarf *dwarf; /* NULL if the file has none */
    Dwarf_CFI *frames;
    struct arena arena;
    VEC(struct unit) units;
    VEC(struct unit_range) ranges;
    struct table functions; /* address -> Dwarf_Die, for the units indexed so far */
};

/* A file without DWARF opens too, and then nothing is found in it. */
struct debug *debug_open(const struct image *image, struct error *error);
void debug_close(struct debug *debug);

/* The function that starts at this address. */
bool debug_function(struct debug *debug, uint64_t address, Dwarf_Die *out);
/* Where the function at `address` is declared. *file is NULL if that is not known. */
void debug_position(struct debug *debug, uint64_t address, const char **file, int *line);
/* Finds the caller's stack pointer, the CFA, as *reg + *offset just before `address` runs. */
bool debug_frame_rule(struct debug *debug, uint64_t address, uint8_t *reg, int64_t *offset);
