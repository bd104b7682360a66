#include "event/charges.h"

#include "base/match.h"

#define MIXER UINT64_C(0x9e3779b97f4a7c15)

enum {
    MOST_BYTES = 16 << 20
};

struct charge {
    struct charged_thread thread;
    struct kept_stack *stack;
    const char *top;
    uint64_t amount;
};

static bool are_alike(const struct call_stack *a, const struct call_stack *b)
{
    if (a->cut != b->cut || a->frames.count != b->frames.count)
        return false;
    for (size_t i = 0; i < a->frames.count; i++) {
        const struct call_frame *x = &a->frames.items[i], *y = &b->frames.items[i];
        if (x->line != y->line || x->inlined != y->inlined || x->in_kernel != y->in_kernel ||
            !same(x->function, y->function) || (x->file != y->file && !same(x->file, y->file)))
            return false;
    }
    return true;
}

static const char *copy_name(char **room, const char *name)
{
    char *copy = *room;
    if (name)
        *room = stpcpy(copy, name) + 1;
    return name ? copy : NULL;
}

static struct kept_stack *copy_stack(const struct call_stack *stack, uint64_t key)
{
    size_t size = sizeof(struct kept_stack) + vec_bytes(&stack->frames);
    vec_each (frame, &stack->frames)
        size += strlen(frame->function) + 1 + (frame->file ? strlen(frame->file) + 1 : 0);
    struct kept_stack *kept = allocate_zeroed(1, size);
    struct call_frame *frames = (struct call_frame *)(kept + 1);
    char *names = (char *)(frames + stack->frames.count);
    *kept = (struct kept_stack){{{frames, stack->frames.count, 0}, stack->cut}, key, size, 0};
    vec_each (frame, &stack->frames) {
        *frames = *frame;
        frames->function = copy_name(&names, frame->function);
        frames++->file = copy_name(&names, frame->file);
    }
    return kept;
}

/* A removal can hide a later stack with the same key, which is then merely kept twice. */
struct kept_stack *charges_keep(struct charges *charges, const struct call_stack *stack)
{
    uint64_t key = stack->cut;
    vec_each (frame, &stack->frames)
        key = (key ^ key >> 32 ^ hash_string(frame->function)) * MIXER + (uint64_t)frame->line;
    struct kept_stack *kept;
    for (; (kept = table_get(&charges->stacks, key)); key++)
        if (are_alike(&kept->stack, stack))
            return kept;
    kept = copy_stack(stack, key);
    table_put(&charges->stacks, key, kept);
    charges->bytes += kept->size;
    return kept;
}

void charges_add(struct charges *charges, const struct charged_thread *thread, struct kept_stack *stack,
                 const char *top, uint64_t amount)
{
    uint64_t key = stack->key + thread->tid * MIXER;
    struct charge *charge;
    while ((charge = table_get(&charges->by_key, key)) &&
           (charge->stack != stack || charge->top != top || charge->thread.tid != thread->tid ||
            !same(charge->thread.name, thread->name)))
        key++;
    if (!charge) {
        charge = *vec_push(&charges->all, arena_new(&charges->arena, struct charge));
        *charge = (struct charge){*thread, stack, top, 0};
        table_put(&charges->by_key, key, charge);
        charges->bytes += sizeof *charge + stack->size; /* as it will be once it is written out */
    }
    charge->amount += amount;
}

bool charges_are_many(const struct charges *charges)
{
    return charges->bytes > MOST_BYTES;
}

static void drop_stacks(struct charges *charges, bool all)
{
    struct table held = {0};
    size_t cursor = 0;
    for (struct kept_stack *kept; (kept = table_next(&charges->stacks, &cursor));)
        if (kept->holders && !all)
            table_put(&held, kept->key, kept);
        else
            free(kept);
    table_free(&charges->stacks);
    charges->stacks = held;
}

void charges_send(struct charges *charges, uint64_t time, uint64_t period, struct event_sink sink)
{
    struct call_stack whole = {0};
    vec_each (each, &charges->all) {
        const struct charge *charge = *each;
        whole.frames.count = 0;
        whole.cut = charge->stack->stack.cut;
        if (charge->top)
            vec_push(&whole.frames, (struct call_frame){charge->top, .in_kernel = true});
        vec_each (frame, &charge->stack->stack.frames)
            vec_push(&whole.frames, *frame);
        sink.deliver(sink.context,
                     &(struct event){.kind = EVENT_STACK,
                                     .time = time,
                                     .pid = charge->thread.pid,
                                     .tid = charge->thread.tid,
                                     .strand = charge->thread.tid,
                                     .stack = &whole,
                                     .weight = {charge->amount, period},
                                     .comm = *charge->thread.name ? charge->thread.name : NULL});
    }
    vec_free(&whole.frames);
    charges->all.count = charges->bytes = 0;
    table_free(&charges->by_key);
    arena_reset(&charges->arena);
    drop_stacks(charges, false);
}

void charges_free(struct charges *charges)
{
    drop_stacks(charges, true);
    table_free(&charges->by_key);
    vec_free(&charges->all);
    arena_free(&charges->arena);
}
