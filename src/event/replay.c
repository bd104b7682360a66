#include "event/replay.h"

#include "base/match.h"
#include "base/table.h"
#include "event/json_reader.h"
#include "event/saved_map.h"

static void read_stack(struct replay *replay, const char *key, struct event *event)
{
    if (!member(event->saved, key))
        return;
    replay->stack.frames.count = 0;
    replay->stack.cut = member_is_true(event->saved, "stack_cut");
    for (const struct value *frame = member_parts(event->saved, key); frame; frame = frame->next) {
        const char *file = member_text(frame, "file"), *function = member_text(frame, "fn");
        vec_push(&replay->stack.frames,
                 (struct call_frame){*function ? function : "?", *file ? file : NULL,
                                     (int)MIN(member_number(frame, "line"), INT32_MAX),
                                     member_is_true(frame, "inlined"), member_is_true(frame, "kernel")});
    }
    event->stack = &replay->stack;
}

static void read_values(const char *key, struct event *event)
{
    event->shows = member(event->saved, "show") != NULL;
    const struct value *values = member(event->saved, event->shows ? "show" : key);
    event->described = values && (values->kind == VALUE_STRUCT || values->kind == VALUE_LIST);
    event->values = event->described ? values->first : NULL;
}

static void read_return(struct event *event)
{
    const char *exit = member_text(event->saved, "exit");
    event->exit = !*exit                    ? EXIT_RETURNED
                  : same(exit, "panic")     ? EXIT_PANIC
                  : same(exit, "tail_call") ? EXIT_TAIL_CALL
                                            : EXIT_UNWOUND;
    event->has_failed = member_is_true(event->saved, "error");
    read_values("ret", event);
    const struct value *only = event->values && !event->values->next ? event->values : NULL;
    if (only && only->kind == VALUE_ABSENT && only->absence == NO_DEBUG_INFO) {
        event->described = false;
        event->values = NULL;
    }
}

/* Larger ones, some years of nanoseconds, could make a total wrap around. */
static bool has_amount(const struct value *record, const char *key)
{
    const double amount = member_real(record, key, -1);
    return amount >= 0 && amount < 0x1p56;
}

static bool read_members(struct replay *replay, const struct value *record, struct event *event)
{
    switch (event->kind) {
    case EVENT_CALL:
        event->inlined = member_is_true(record, "inlined");
        event->may_return = replay->has_returns && !event->inlined;
        read_values("args", event);
        return true;
    case EVENT_RETURN:
        read_return(event);
        return true;
    case EVENT_LINE:
        event->file = member_text(record, "file");
        event->line = (int)MIN(member_number(record, "line"), INT32_MAX);
        read_values("vars", event);
        return true;
    case EVENT_USDT:
    case EVENT_THROTTLE:
        event->function = member_text(record, "probe");
        event->armed = member_is_true(record, "armed");
        read_values("args", event);
        return true;
    case EVENT_LOST:
        event->lost = member_number(record, "count");
        event->reason = member_text(record, "reason");
        return has_amount(record, "count");
    case EVENT_SAMPLE:
    case EVENT_COUNTERS:
        event->run = (uint32_t)member_number(record, "run");
        read_values("values", event);
        return !event->values || event->values->name;
    case EVENT_PRINTF:
        event->format = "%s";
        event->values = member(record, "text");
        return event->values && event->values->kind == VALUE_STRING;
    case EVENT_STACK:
        event->comm = *member_text(record, "comm") ? member_text(record, "comm") : NULL;
        event->weight.amount = member_number(record, "weight");
        event->weight.period =
            same(member_text(record, "unit"), "ns") ? 0 : MAX(member_number(record, "period"), 1);
        read_stack(replay, "frames", event);
        return event->stack && has_amount(record, "weight");
    case EVENT_MAP: {
        struct answer *answer = saved_map_read(&replay->arena, record);
        event->at_exit = member_is_true(record, "final");
        if (answer)
            answer->interim = same(member_text(record, "event"), "snapshot");
        return (event->answer = answer) != NULL;
    }
    default:
        return true;
    }
}

static enum event_kind kind_named(const char *name)
{
    for (enum event_kind kind = 0; kind < EVENT_OTHER; kind++)
        if (*name == *event_kind_name(kind) && same(name, event_kind_name(kind)))
            return kind;
    return same(name, "snapshot") ? EVENT_MAP : EVENT_OTHER;
}

bool replay_event(struct replay *replay, const struct value *record, struct event *event)
{
    const char *source = member_text(record, "source");
    arena_reset(&replay->arena);
    *event = (struct event){
        .kind = kind_named(member_text(record, "event")),
        .time = replay->offset + MIN(member_number(record, "ts"), UINT64_C(1) << 62),
        .pid = (uint32_t)member_number(record, "pid"),
        .tid = (uint32_t)member_number(record, "tid"),
        .goid = member_number(record, "goid"),
        .id = replay->first_id + member_number(record, "id"),
        .function = member_text(record, "fn"),
        .depth = (uint32_t)member_number(record, "depth"),
        .duration = member_number(record, "ns"),
        .has_goid = member(record, "goid") != NULL,
        .saved = record,
        .source = *source ? source : replay->source,
        .source_index = replay->source_index,
    };
    event->is_go = event->has_goid;
    const uint64_t thread = event->goid ? event->goid << 1 : (uint64_t)event->tid << 1 | 1;
    event->strand = ((hash_string(source) + replay->source_index) * UINT64_C(0x9e3779b97f4a7c15) ^
                     (uint64_t)event->pid << 40 ^ thread) |
                    UINT64_C(1) << 63;
    read_stack(replay, "stack", event);
    return read_members(replay, record, event);
}

void replay_free(struct replay *replay)
{
    arena_free(&replay->arena);
    vec_free(&replay->stack.frames);
}
