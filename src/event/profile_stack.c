#include "event/profile_stack.h"

#include "base/match.h"

#define UNNAMED_KERNEL "[kernel]"

void profile_stacks_load_kernel(struct profile_stacks *stacks)
{
    if (stacks->kallsyms.loaded)
        return;
    kallsyms_load(&stacks->kallsyms);
    const struct kallsym *start = kallsyms_named(&stacks->kallsyms, "__sched_text_start"),
                         *end = kallsyms_named(&stacks->kallsyms, "__sched_text_end");
    stacks->scheduler = start ? start->address : 0;
    stacks->scheduler_end = end ? end->address : 0;
    stacks->kernel_is_hidden =
        !stacks->kallsyms.symbols.count || !vec_last(&stacks->kallsyms.symbols)->address;
}

static void add_kernel_frame(struct call_stack *stack, const char *name)
{
    if (name || !stack->frames.count || !same(vec_last(&stack->frames)->function, UNNAMED_KERNEL))
        vec_push(&stack->frames, (struct call_frame){name ? name : UNNAMED_KERNEL, .in_kernel = true});
}

/* In the middle of an exec, the registers are still those of a program that is gone. */
static const struct call_stack *add_user_frames(struct profile_stacks *stacks,
                                                const struct stack_sample *sample)
{
    struct code_place place;
    struct call_stack *whole = &stacks->whole;
    whole->cut = whole->frames.count && sample->registers && !sample->size &&
                 !spaces_place(stacks->spaces, sample->pid, sample->registers[REG_IP], false, &place);
    if (whole->cut)
        return whole;
    stacks->user.is_profile = true;
    const struct call_stack *user = stack_read_interrupted(&stacks->user, stacks->spaces, sample);
    vec_each (frame, &user->frames)
        vec_push(&whole->frames, *frame);
    whole->cut = user->cut;
    return whole;
}

const struct call_stack *profile_stack_of_sample(struct profile_stacks *stacks,
                                                 const struct stack_sample *user, const uint64_t *kernel,
                                                 size_t kernel_count)
{
    stacks->whole.frames.count = 0;
    for (size_t i = 0; i < kernel_count; i++) {
        const uint64_t address = kernel[i] - (i > 0);
        profile_stacks_load_kernel(stacks);
        if (stacks->off_cpu && address >= stacks->scheduler && address < stacks->scheduler_end)
            continue;
        const struct kallsym *symbol = kallsyms_at(&stacks->kallsyms, address);
        add_kernel_frame(&stacks->whole, symbol ? symbol->name : NULL);
    }
    return add_user_frames(stacks, user);
}

const struct call_stack *profile_stack_of_blocked(struct profile_stacks *stacks,
                                                  struct blocked_thread *thread)
{
    stacks->whole.frames.count = 0;
    text_string(&thread->kernel);
    for (char *rest = thread->kernel.bytes, *name; (name = strsep(&rest, "\n")) && *name;)
        add_kernel_frame(&stacks->whole, starts_with(name, "0x") ? NULL : name);
    if (!stacks->whole.frames.count)
        add_kernel_frame(&stacks->whole, NULL);
    return add_user_frames(stacks, &thread->user);
}

void profile_stacks_free(struct profile_stacks *stacks)
{
    stack_reader_free(&stacks->user);
    kallsyms_free(&stacks->kallsyms);
    vec_free(&stacks->whole.frames);
}
