/* Computing terms at a site. Locations are stated for a function's first instruction or a return instruction,
 * but a site may lie a few instructions from there. */
#pragma once

#include "arch/prologue.h"
#include "binary/location.h"
#include "plan/assembler.h"

struct vantage {
    const struct prologue *prologue; /* what has run since the locations held */
};

/* Whether the low `size` bytes of the term can still be computed. */
bool vantage_reaches(const struct vantage *vantage, const struct term *term, uint64_t size);
/* Emits what it takes to compute the term, using registers from `temporary` on. A load that fails goes to
 * `on_failure`. */
struct operand vantage_compute(const struct vantage *vantage, struct code *code, const struct term *term,
                               uint8_t temporary, struct label *on_failure);
/* The same, all the way into a register. */
uint8_t vantage_compute_register(const struct vantage *vantage, struct code *code, const struct term *term,
                                 uint8_t temporary, struct label *on_failure);
