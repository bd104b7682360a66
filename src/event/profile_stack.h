/* The stacks of a profile: the kernel's frames on top of the user's. */
#pragma once

#include "event/stack.h"
#include "target/blocked.h"
#include "target/kallsyms.h"

/* Zero it, and set the first two. A stack lasts until the next one. */
struct profile_stacks {
    struct spaces *spaces;
    bool off_cpu; /* so the scheduler's own frames are left out, as /proc leaves them out */
    bool kernel_is_hidden;
    struct stack_reader user;
    struct kallsyms kallsyms;
    uint64_t scheduler, scheduler_end;
    struct call_stack whole;
};

/* Otherwise this is done for the first kernel frame. */
void profile_stacks_load_kernel(struct profile_stacks *stacks);
/* `kernel` has an instruction pointer and then return addresses. */
const struct call_stack *profile_stack_of_sample(struct profile_stacks *stacks,
                                                 const struct stack_sample *user, const uint64_t *kernel,
                                                 size_t kernel_count);
const struct call_stack *profile_stack_of_blocked(struct profile_stacks *stacks,
                                                  struct blocked_thread *thread);
void profile_stacks_free(struct profile_stacks *stacks);
