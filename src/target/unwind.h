/* One step from a frame to its caller's, within a copy of a stack. */
#pragma once

#include "binary/frame_rules.h"
#include "target/spaces.h"

struct unwind_frame {
    uint64_t registers[REG_COUNT];
    uint32_t lost; /* a set of REG_BIT: those that were saved outside the copy */
};

/* False if it lies outside the copy. */
bool unwind_read_word(const struct stack_sample *sample, uint64_t address, uint64_t *word);
/* Turns `frame` into its caller's. False if the copy does not say what that is. */
bool unwind_step(const struct stack_sample *sample, const struct frame_rule *rule,
                 struct unwind_frame *frame);
