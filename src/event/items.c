#include "event/items.h"

#include "base/clock.h"
#include "base/escape.h"
#include "event/scalar.h"

#include <time.h>

enum {
    WORD = 8,
    MOST_FRAMES = 127,
    HELD_RECORDS = 1024
};

void item_reader_init(struct item_reader *reader, const struct plan *plan, const struct question *question,
                      struct files *files)
{
    *reader = (struct item_reader){
        plan, question->kernel,
        question->names_addresses || plan->shows_stacks || plan->waits ? spaces_new(files) : NULL,
        .held = {0}};
    decoder_init(&reader->held_decoder, plan);
}

static void drop_held(struct item_reader *reader)
{
    size_t cursor = 0;
    for (struct text *record; (record = table_next(&reader->held, &cursor));) {
        text_free(record);
        free(record);
    }
    table_free(&reader->held);
}

void item_reader_free(struct item_reader *reader)
{
    drop_held(reader);
    decoder_free(&reader->held_decoder);
    stack_reader_free(&reader->stacks);
    if (reader->spaces)
        spaces_free(reader->spaces);
}

static uint64_t held_key(uint64_t time)
{
    return (time * UINT64_C(0x9e3779b97f4a7c15) >> 32) % HELD_RECORDS;
}

void item_reader_hold(struct item_reader *reader, const uint8_t *record, size_t size)
{
    uint64_t key = held_key(load_unsigned(record + offsetof(struct vm_record, time), WORD));
    struct text *copy = table_get(&reader->held, key);
    if (!copy) {
        copy = allocate_zeroed(1, sizeof *copy);
        table_put(&reader->held, key, copy);
    }
    copy->length = 0;
    text_append(copy, record, size);
}

const struct action *item_reader_recall(struct item_reader *reader, uint64_t time)
{
    const struct text *copy = table_get(&reader->held, held_key(time));
    const struct vm_record *record = copy ? (const struct vm_record *)copy->bytes : NULL;
    if (!record || record->time != time)
        return NULL;
    const struct action *action = &reader->plan->actions.items[record->action];
    if (reader->held_decoder.record != (const uint8_t *)copy->bytes || reader->recalled != time)
        decoder_start(&reader->held_decoder, action, (const uint8_t *)copy->bytes, copy->length);
    reader->recalled = time;
    return action;
}

const char *format_time(struct arena *arena, const char *format, uint64_t wall_time)
{
    CLEANUP(text_free) struct text expanded = {0};
    for (const char *at = format; *at; at++) {
        bool is_pair = at[0] == '%' && at[1];
        if (is_pair && at[1] == 'f')
            text_format(&expanded, "%06lu", wall_time % SECOND / MICROSECOND);
        else
            text_append(&expanded, at, 1 + (size_t)is_pair);
        at += is_pair;
    }
    time_t seconds = (time_t)(wall_time / SECOND);
    struct tm parts;
    char text[512];
    return arena_string(arena, text,
                        strftime(text, sizeof text, text_string(&expanded), localtime_r(&seconds, &parts)));
}

/* In the kernel if `pid` is 0. */
static void name_address(struct item_reader *reader, struct arena *arena, pid_t pid, uint64_t address,
                         bool with_offset, struct value *out)
{
    uint64_t offset = 0;
    const char *name = pid ? spaces_symbol(reader->spaces, pid, address, &offset)
                           : kernel_symbol(reader->kernel, address, &offset);
    out->kind = VALUE_NAME;
    out->number = address;
    out->label = !name         ? arena_format(arena, "%#lx", address)
                 : with_offset ? arena_format(arena, "%s+%lu", name, offset)
                               : name;
}

static void decode_stack(struct item_reader *reader, struct arena *arena, pid_t pid, const uint8_t *addresses,
                         size_t count, struct value *out)
{
    struct value **end = &out->first;
    out->kind = VALUE_STACK;
    out->in_kernel = !pid;
    for (size_t i = 0; i < count && load_unsigned(addresses + i * WORD, WORD); i++, end = &(*end)->next) {
        *end = arena_new(arena, struct value);
        name_address(reader, arena, pid, load_unsigned(addresses + i * WORD, WORD), true, *end);
    }
}

static void set_string(struct value *out, const void *bytes, size_t size)
{
    out->kind = utf8_valid(bytes, size) ? VALUE_STRING : VALUE_BYTES;
    out->bytes = bytes;
    out->size = size;
}

static void decode_integer(struct item_reader *reader, struct arena *arena, const struct shape *shape,
                           const uint8_t *bytes, enum shape_role role, struct value *out)
{
    uint64_t number = load_unsigned(bytes, WORD);
    struct timespec boot;
    const char *text = NULL;
    if (shape->look == LOOK_KERNEL_SYMBOL)
        return name_address(reader, arena, 0, number, false, out);
    if (shape->look == LOOK_PROBE && number < reader->plan->probes.count)
        text = reader->plan->probes.items[number]->name;
    else if (shape->look == LOOK_TIME && clock_gettime(CLOCK_BOOTTIME, &boot) == 0)
        text = format_time(arena, shape->format,
                           wall_now() - ((uint64_t)boot.tv_sec * SECOND + (uint64_t)boot.tv_nsec) + number);
    if (text)
        return set_string(out, text, strlen(text));
    if (shape->type && shape->type->kind < TYPE_ADDRESS)
        return scalar_decode(arena, shape->type, bytes, out);
    /* What a script computes for itself shows as it does in bpftrace. */
    out->number = number;
    if (shape->type && (shape->from_source || role == ROLE_VALUE))
        out->kind = VALUE_ADDRESS;
    else
        out->kind =
            shape->is_signed || (role == ROLE_MAP_KEY && !shape->from_source) ? VALUE_SIGNED : VALUE_UNSIGNED;
}

void shape_decode(struct item_reader *reader, struct arena *arena, const struct shape *shape,
                  const uint8_t *bytes, enum shape_role role, struct value *out)
{
    struct value **end = &out->first;
    if (shape->kind == SHAPE_INTEGER) {
        decode_integer(reader, arena, shape, bytes, role, out);
    } else if (shape->kind == SHAPE_STRING) {
        set_string(out, bytes, strnlen((const char *)bytes, shape->size));
    } else if (shape->kind == SHAPE_BUFFER) {
        out->kind = VALUE_BYTES;
        out->bytes = bytes + WORD;
        out->size = MIN(load_unsigned(bytes, WORD), shape->size - WORD);
    } else if (shape->kind == SHAPE_KERNEL_STACK) {
        decode_stack(reader, arena, 0, bytes, shape->size / WORD, out);
    } else if (shape->look == LOOK_USER_SYMBOL) {
        name_address(reader, arena, (pid_t)load_unsigned(bytes + WORD, WORD), load_unsigned(bytes, WORD),
                     false, out);
    } else {
        out->kind = VALUE_TUPLE;
        for (size_t i = 0; i < shape->count; bytes += shape->parts[i++].size, end = &(*end)->next)
            shape_decode(reader, arena, &shape->parts[i], bytes, role, *end = arena_new(arena, struct value));
    }
}

static void decode_user_stack(struct item_reader *reader, struct decoder *decoder, const struct item *item,
                              struct value *out)
{
    uint64_t registers[REG_COUNT], addresses[MOST_FRAMES] = {0};
    struct stack_sample sample;
    bool complete = true;
    size_t count = stack_sample_of(decoder, item->offset, registers, &sample)
                       ? spaces_unwind(reader->spaces, &sample, addresses,
                                       MIN(item->most_frames, MOST_FRAMES), &complete)
                       : 0;
    /* A site may lie a few instructions into its function; the stack is shown as of the entry. */
    addresses[0] -= count ? item->into_function : 0;
    decode_stack(reader, &decoder->arena, sample.pid, (const uint8_t *)addresses, count, out);
    out->cut = !complete && count < item->most_frames;
}

static struct value *decode_item(struct item_reader *reader, struct decoder *decoder, const struct item *item,
                                 enum shape_role role)
{
    uint64_t failure = item->status ? load_unsigned(decoder->record + item->status, WORD) : 0;
    if (!failure && item->kind == ITEM_CAPTURED)
        return decoder_values(decoder, *item->capture);
    if (!failure && item->kind == ITEM_HELD &&
        item_reader_recall(reader, load_unsigned(decoder->record + item->offset, WORD)))
        return values_copy(&decoder->arena, decoder_values(&reader->held_decoder, *item->capture));
    struct value *value = arena_new(&decoder->arena, struct value);
    if (failure || item->kind == ITEM_HELD)
        *value = (struct value){.kind = VALUE_ABSENT,
                                .absence = failure == FAILED_ABSENT               ? OPTIMIZED_OUT
                                           : !failure || failure == FAILED_SEARCH ? TOO_LARGE
                                                                                  : UNREADABLE};
    else if (item->kind == ITEM_USER_STACK)
        decode_user_stack(reader, decoder, item, value);
    else
        shape_decode(reader, &decoder->arena, &item->shape, decoder->record + item->offset, role, value);
    return value;
}

struct value *items_decode(struct item_reader *reader, struct decoder *decoder, const struct effect *effect,
                           size_t first)
{
    struct value *values = NULL, **end = &values;
    for (size_t i = first; i < effect->items.count; i++, end = &(*end)->next) {
        *end = decode_item(reader, decoder, &effect->items.items[i],
                           effect->kind == EFFECT_TALLY ? ROLE_MAP_KEY : ROLE_VALUE);
        (*end)->name = effect->items.items[i].name;
    }
    return values;
}

uint64_t item_word(const struct decoder *decoder, const struct effect *effect, size_t index)
{
    return load_unsigned(decoder->record + effect->items.items[index].offset, WORD);
}
