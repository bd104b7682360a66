/* From a captured stack to frames in the words of the source. */
#pragma once

#include "event/decode.h"
#include "event/event.h"
#include "target/spaces.h"

/* A zeroed one is ready. */
struct stack_reader {
    struct arena arena, passing;
    struct table known; /* the frames at an address of a file */
    struct call_stack stack;
    bool is_profile; /* code without a name goes by where its function starts, so that its samples add up */
};

/* The sample at `offset` in the decoder's record. It points into `registers`. False if there is none. */
bool stack_sample_of(const struct decoder *decoder, uint32_t offset, uint64_t registers[REG_COUNT],
                     struct stack_sample *sample);
/* The stack in a record of `action`, from the frame of its callee on. It lasts until the next call. */
const struct call_stack *stack_read(struct stack_reader *reader, struct spaces *spaces,
                                    const struct decoder *decoder, const struct action *action);
/* The same for a thread that is in a system call. */
const struct call_stack *stack_read_sample(struct stack_reader *reader, struct spaces *spaces,
                                           const struct stack_sample *sample);
/* The same for a thread that was interrupted anywhere, or that has no user space if the sample has no
 * registers. The caller may add to the result. */
struct call_stack *stack_read_interrupted(struct stack_reader *reader, struct spaces *spaces,
                                          const struct stack_sample *sample);
void stack_reader_free(struct stack_reader *reader);
