/* /proc does not tell a blocked thread's frame pointer, so it is worked out from the code and the stack. */
#pragma once

#include "target/unwind.h"

/* `frame` is in a function that keeps a frame pointer, at `place`. Sets that register, if it can be found. */
void lost_frame_find(struct spaces *spaces, const struct stack_sample *sample, const struct code_place *place,
                     struct unwind_frame *frame);
