#include "event/stack.h"

#include "base/match.h"
#include "lang/go_runtime.h"
#include "lang/go_source.h"
#include "lang/point.h"
#include "plan/question/question.h"

enum {
    WORD = 8,
    MOST_CALLS = 256,
    MOST_SAMPLED_CALLS = 1024,
    STUB_SIZE = 16,
    MOST_INLINED = 64,
    MOST_KNOWN = 1 << 16,
};

struct known_frames {
    const struct module *module;
    uint64_t address;
    size_t count;
    struct call_frame frames[];
};

bool stack_sample_of(const struct decoder *decoder, uint32_t offset, uint64_t registers[REG_COUNT],
                     struct stack_sample *sample)
{
    const uint32_t word = offset + REG_COUNT * WORD;
    const struct chunk *chunk = chunks_find_data(&decoder->chunks, word, 0);
    memcpy(registers, decoder->record + offset, (size_t)REG_COUNT * WORD);
    *sample = (struct stack_sample){
        (pid_t)load_unsigned(decoder->record + offsetof(struct vm_record, pid), 4), registers,
        load_unsigned(decoder->record + word, WORD), decoder->record + (chunk ? chunk->data : 0),
        .size = chunk ? chunk->header.size : 0};
    return sample->start != 0;
}

static const char *base_name(const char *path)
{
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}

/* The import that the stub around this address jumps to, or NULL. */
static const char *import_of_stub(const struct image *image, uint64_t address)
{
    struct instruction here;
    const char *name = image_instruction(image, address, &here) ? image_import_reached(image, &here) : NULL;
    const struct instruction call = {.flow = FLOW_CALL, .target = address / STUB_SIZE * STUB_SIZE};
    return name && here.flow == FLOW_JUMP_INDIRECT ? name : image_import_reached(image, &call);
}

static const char *name_by_symbol(struct stack_reader *reader, struct module *module, uint64_t address)
{
    const struct function *function = module_function_at(module, address);
    const char *file = base_name(module->image->name);
    if (function && *function->name)
        return function->name;
    if (function || !reader->is_profile)
        return arena_format(&reader->arena, "%s+%#lx", file,
                            reader->is_profile ? function->symbol->address : address);
    const char *import = import_of_stub(module->image, address);
    return import ? arena_format(&reader->arena, "%s@plt", import)
                  : arena_format(&reader->arena, "%s+%#lx", file, address);
}

static const struct known_frames *frames_at(struct stack_reader *reader, struct module *module,
                                            uint64_t address)
{
    const uint64_t key = address ^ (uintptr_t)module << 20;
    struct known_frames *known = table_get(&reader->known, key);
    if (known && known->module == module && known->address == address)
        return known;
    struct source_frame found[MOST_INLINED] = {0};
    size_t count = go_owns(module->go, address) ? go_frames_at(module, address, found, MOST_INLINED) : 0;
    count = count ? count : source_frames_at(module, address, found, MOST_INLINED);
    count += !count;
    known = arena_allocate(&reader->arena, sizeof *known + count * sizeof *known->frames);
    *known = (struct known_frames){module, address, count};
    for (size_t i = 0; i < count; i++)
        known->frames[i] = (struct call_frame){found[i].function ? found[i].function
                                               : i + 1 < count   ? "?"
                                                                 : name_by_symbol(reader, module, address),
                                               found[i].file, found[i].line, .inlined = i + 1 < count};
    table_put(&reader->known, key, known);
    return known;
}

/* For code that is in no file, or in one that cannot be read. */
static const char *name_stray(struct stack_reader *reader, struct spaces *spaces, pid_t pid, uint64_t address)
{
    struct code_place place;
    if (!reader->is_profile)
        return arena_format(&reader->passing, "%#lx", address);
    spaces_place(spaces, pid, address, false, &place);
    return place.path ? arena_format(&reader->passing, "[%s]", base_name(place.path)) : "[unknown]";
}

static void add_frames(struct stack_reader *reader, struct spaces *spaces, pid_t pid, uint64_t address)
{
    uint64_t linked;
    struct module *module = spaces_module(spaces, pid, address, &linked);
    const struct known_frames *known = module ? frames_at(reader, module, linked) : NULL;
    const bool hidden = known && reader->stack.frames.count &&
                        go_hides_frame(module, linked, vec_last(&reader->stack.frames)->function);
    for (size_t i = hidden; known && i < known->count; i++)
        vec_push(&reader->stack.frames, known->frames[i]);
    if (!known)
        vec_push(&reader->stack.frames,
                 (struct call_frame){.function = name_stray(reader, spaces, pid, address)});
}

static bool add_frames_of_point(struct stack_reader *reader, const struct action *action)
{
    struct source_frame found[MOST_INLINED];
    const struct function *function = action->callee->function;
    struct module *module = action->module->module;
    const size_t count = function->point && (!action->callee->is_span || action->kind == ACTION_CALL)
                             ? source_frames_of(module, function, found, MOST_INLINED)
                             : 0;
    for (size_t i = 0; i < count; i++)
        vec_push(&reader->stack.frames,
                 (struct call_frame){found[i].function ? found[i].function : "?", found[i].file,
                                     found[i].line, .inlined = i + 1 < count});
    return count > 0;
}

/* The probe's own place, whichever nearby instruction stood for it. */
static struct call_frame first_frame(struct stack_reader *reader, struct module *module,
                                     const struct function *function)
{
    const struct point *point = function->point;
    if (point && point->kind == POINT_LINE)
        return (struct call_frame){point->within, point->file, point->line, .inlined = false};
    if (point)
        return (struct call_frame){function->name, point->file, point->line, .inlined = true};
    const struct known_frames *known = frames_at(reader, module, function->symbol->address);
    struct call_frame frame = known->frames[known->count - 1];
    frame.function = function->name;
    if (known->count > 1)
        debug_position(module->debug, function->symbol->address, &frame.file, &frame.line);
    return frame;
}

/* How many of the frames stand for the callee or lie inside it. The first `own` are those at the probe's
 * address. */
static size_t frames_to_replace(const struct call_stack *stack, size_t own, const struct action *action,
                                const char *name)
{
    const struct effect *effect = action->effect;
    const bool abandoned = effect && effect->kind == EFFECT_WHOLE_CALL && effect->ending >= ACTION_PANIC;
    if (!abandoned && !action->callee->function->point)
        return own;
    for (size_t i = 0; i < (abandoned ? stack->frames.count : own); i++)
        if (same(stack->frames.items[i].function, name))
            return i + 1;
    return abandoned ? stack->frames.count : 0;
}

static void start_at_callee(struct stack_reader *reader, size_t own, const struct action *action)
{
    struct call_stack *stack = &reader->stack;
    const struct function *function = action->callee->function;
    if (is_point(function, POINT_USDT))
        return;
    struct call_frame first = first_frame(reader, action->module->module, function);
    if (!first.function)
        return;
    const size_t replaced = frames_to_replace(stack, own, action, first.function),
                 rest = stack->frames.count - replaced;
    first.inlined = function->point && replaced < own;
    stack->cut |= !rest && replaced > own;
    vec_push(&stack->frames, first);
    memmove(stack->frames.items + 1, stack->frames.items + stack->frames.count - 1 - rest,
            rest * sizeof first);
    stack->frames.items[0] = first;
    stack->frames.count = 1 + rest;
}

static void begin_stack(struct stack_reader *reader)
{
    if (reader->known.count > MOST_KNOWN) {
        table_free(&reader->known);
        arena_reset(&reader->arena);
    }
    arena_reset(&reader->passing);
    reader->stack.frames.count = 0;
}

const struct call_stack *stack_read_sample(struct stack_reader *reader, struct spaces *spaces,
                                           const struct stack_sample *sample)
{
    uint64_t addresses[MOST_CALLS];
    bool complete;
    begin_stack(reader);
    const size_t count = spaces_unwind(spaces, sample, addresses, MOST_CALLS, &complete);
    reader->stack.cut = !complete;
    for (size_t i = 0; i < count; i++)
        add_frames(reader, spaces, sample->pid, addresses[i] - 1);
    return &reader->stack;
}

struct call_stack *stack_read_interrupted(struct stack_reader *reader, struct spaces *spaces,
                                          const struct stack_sample *sample)
{
    uint64_t addresses[MOST_SAMPLED_CALLS];
    bool complete = true;
    begin_stack(reader);
    const size_t count = sample->registers
                             ? spaces_locate_frames(spaces, sample, addresses, MOST_SAMPLED_CALLS, &complete)
                             : 0;
    reader->stack.cut = !complete;
    for (size_t i = 0; i < count; i++)
        if (addresses[i] > LOCATED_SIGNAL)
            add_frames(reader, spaces, sample->pid, addresses[i]);
        else
            vec_push(&reader->stack.frames,
                     (struct call_frame){.function = addresses[i] == LOCATED_GAP ? "[unknown]" : "[signal]"});
    return &reader->stack;
}

const struct call_stack *stack_read(struct stack_reader *reader, struct spaces *spaces,
                                    const struct decoder *decoder, const struct action *action)
{
    uint64_t registers[REG_COUNT], addresses[MOST_CALLS];
    struct stack_sample sample;
    bool complete = false;
    begin_stack(reader);
    const size_t count = stack_sample_of(decoder, action->stack, registers, &sample)
                             ? spaces_unwind(spaces, &sample, addresses, MOST_CALLS, &complete)
                             : 0;
    size_t own = 0;
    reader->stack.cut = !complete;
    const bool is_placed = add_frames_of_point(reader, action);
    /* A return address lies past its call, and so may belong to the next line. */
    for (size_t i = is_placed; i < count; i++) {
        add_frames(reader, spaces, sample.pid, addresses[i] - (i > 0));
        own = i ? own : reader->stack.frames.count;
    }
    if (!is_placed && (!action->callee->is_span || action->kind == ACTION_CALL))
        start_at_callee(reader, own, action);
    return &reader->stack;
}

void stack_reader_free(struct stack_reader *reader)
{
    vec_free(&reader->stack.frames);
    table_free(&reader->known);
    arena_free(&reader->arena);
    arena_free(&reader->passing);
}
