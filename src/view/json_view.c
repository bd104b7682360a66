/* JSON Lines, which is also the format of saved runs. docs/json.md describes it. */
#include "view/json_view.h"

#include "base/clock.h"
#include "base/match.h"
#include "event/saved_run.h"
#include "view/json.h"
#include "view/json_map.h"
#include "view/printing.h"
#include "view/strace_line.h"
#include "view/values.h"

#define NOT_DESCRIBED "{\"$unavailable\":\"no debug info\"}"

struct json_view {
    struct view view;
    uint64_t start;
    uint64_t snapshot_at, snapshot_due;
    bool replays;
};

void json_write_summary(struct text *out, uint64_t events, const struct run_summary *summary)
{
    json_begin_record(out, "summary");
    json_number(out, "events", events);
    json_number(out, "lost", summary->lost);
    json_number(out, "late", summary->late);
    if (summary->duration)
        json_number(out, "ns", summary->duration);
    text_format(out, ",\"overhead\":%.6f,\"probes\":[", summary->overhead);
    for (size_t i = 0; i < summary->probe_count; i++) {
        text_add(out, i ? ",{\"probe\":" : "{\"probe\":");
        escape_json_string(out, summary->probes[i].name);
        json_number(out, "hits", summary->probes[i].hits);
        json_key(out, "watched");
        share_write_json(out, summary->probes[i].watched);
        text_char(out, '}');
    }
    text_char(out, ']');
    for (size_t i = 0; i < summary->gap_count; i++) {
        text_add(out, i ? "," : ",\"partial\":true,\"gaps\":[");
        escape_json_string(out, summary->gaps[i]);
    }
    text_add(out, summary->gap_count ? "]" : "");
    text_add(out, summary->target_gone ? ",\"target_gone\":true" : "");
    json_end_record(out);
}

static void start(struct view *view, const struct run_start *start)
{
    ((struct json_view *)view)->start = start->time;
    ((struct json_view *)view)->replays = start->source_count > 0;
    (start->source_count ? json_write_saved_start : json_write_start)(&view->output->pending, start);
}

static void write_thread(struct text *out, const struct event *event)
{
    json_number(out, "pid", event->pid);
    json_number(out, "tid", event->tid);
    if (event->has_goid)
        json_number(out, "goid", event->goid);
}

static void write_call_or_return(struct text *out, const struct event *event)
{
    write_thread(out, event);
    json_number(out, "id", event->id);
    json_string(out, "fn", event->function);
    bool is_call = event->kind == EVENT_CALL, shows = is_call && event->shows;
    json_number(out, is_call ? "depth" : "ns", is_call ? event->depth : event->duration);
    text_add(out, !is_call && event->has_failed ? ",\"error\":true" : "");
    if (!is_call && event->exit != EXIT_RETURNED)
        return json_string(out, "exit", call_exit_name(event->exit));
    json_key(out, shows ? "show" : is_call ? "args" : "ret");
    if (event->described || shows)
        values_write_json(out, event->values, is_call);
    else
        text_add(out, is_call ? NOT_DESCRIBED : "[" NOT_DESCRIBED "]");
}

static void write_line_or_usdt(struct text *out, const struct event *event)
{
    const bool is_line = event->kind == EVENT_LINE;
    write_thread(out, event);
    json_string(out, is_line ? "fn" : "probe", event->function);
    if (is_line) {
        json_string(out, "file", event->file ? event->file : "");
        json_number(out, "line", (uint64_t)event->line);
    }
    json_key(out, event->shows ? "show" : is_line ? "vars" : "args");
    if (event->described)
        values_write_json(out, event->values, is_line || event->shows);
    else
        text_add(out, NOT_DESCRIBED);
}

static void write_stack(struct text *out, const char *key, const struct call_stack *stack)
{
    json_key(out, key);
    text_char(out, '[');
    vec_each (frame, &stack->frames) {
        text_add(out, frame == stack->frames.items ? "{\"fn\":" : ",{\"fn\":");
        escape_json_string(out, frame->function);
        if (frame->file) {
            json_string(out, "file", frame->file);
            json_number(out, "line", (uint64_t)MAX(frame->line, 0));
        }
        text_add(out, frame->in_kernel ? ",\"kernel\":true" : "");
        text_add(out, frame->inlined ? ",\"inlined\":true}" : "}");
    }
    text_add(out, stack->cut ? "],\"stack_cut\":true" : "]");
}

static void write_sample_or_print(struct text *out, const struct event *event)
{
    if (event->pid)
        write_thread(out, event);
    if (event->run)
        json_number(out, "run", event->run);
    if (event->kind == EVENT_SAMPLE || event->kind == EVENT_COUNTERS) {
        json_key(out, "values");
        return values_write_json(out, event->values, true);
    }
    CLEANUP(text_free) struct text printed = {0};
    printing_write(&printed, event, false);
    json_key(out, "text");
    escape_json(out, printed.bytes, printed.length);
}

static void write_weight(struct text *out, const struct event *event)
{
    write_thread(out, event);
    if (event->comm)
        json_string(out, "comm", event->comm);
    json_number(out, "weight", event->weight.amount);
    json_string(out, "unit", event->weight.period ? "samples" : "ns");
    if (event->weight.period)
        json_number(out, "period", event->weight.period);
}

static void write_members(struct text *out, const struct event *event)
{
    switch (event->kind) {
    case EVENT_CALL:
    case EVENT_RETURN:
        return write_call_or_return(out, event);
    case EVENT_LINE:
    case EVENT_USDT:
        return write_line_or_usdt(out, event);
    case EVENT_SYSCALL:
    case EVENT_SYSCALL_PENDING:
    case EVENT_SIGNAL:
    case EVENT_EXIT:
        write_thread(out, event);
        return strace_members_write(out, event);
    case EVENT_LOST:
        json_number(out, "count", event->lost);
        return json_string(out, "reason", event->reason);
    case EVENT_THROTTLE:
        json_string(out, "probe", event->function);
        json_key(out, "armed");
        return text_add(out, event->armed ? "true" : "false");
    case EVENT_STACK:
        return write_weight(out, event);
    case EVENT_MAP:
        text_add(out, event->at_exit ? ",\"final\":true" : "");
        return json_write_answer(out, event->answer);
    default:
        return write_sample_or_print(out, event);
    }
}

/* It keeps the keys that this release does not know. */
static void write_saved_members(struct text *out, const struct event *event)
{
    for (const struct value *field = event->saved->first; field; field = field->next) {
        if (same(field->name, "id")) {
            json_number(out, "id", event->id);
        } else if (!same(field->name, "event") && !same(field->name, "ts") && !same(field->name, "source")) {
            text_char(out, ',');
            escape_json_string(out, field->name);
            text_char(out, ':');
            value_write_json(out, field);
        }
    }
}

void json_write_event(struct text *out, const struct event *event, uint64_t start)
{
    if (event->kind == EVENT_OTHER) {
        text_add(out, "{\"event\":");
        escape_json_string(out, member_text(event->saved, "event"));
    } else {
        json_begin_record(out, event->kind == EVENT_MAP && event->answer->interim
                                   ? "snapshot"
                                   : event_kind_name(event->kind));
    }
    json_number(out, "ts", event->time - MIN(event->time, start));
    if (event->source)
        json_string(out, "source", event->source);
    if (event->saved) {
        write_saved_members(out, event);
        return json_end_record(out);
    }
    write_members(out, event);
    if (event->inlined)
        text_add(out, ",\"inlined\":true");
    if (event->stack)
        write_stack(out, event->kind == EVENT_STACK ? "frames" : "stack", event->stack);
    json_end_record(out);
}

/* Another view may ask for them more often. All maps of one round have the same time. */
static bool wants_snapshot(struct json_view *self, const struct event *event)
{
    const uint64_t period = self->view.snapshot_period;
    if (!period || event->answer->ends_epoch)
        return period || self->replays;
    if (event->time >= MAX(self->snapshot_due, self->start + period - period / 8)) {
        self->snapshot_at = event->time;
        self->snapshot_due = event->time + period - period / 8;
    }
    return event->time == self->snapshot_at;
}

static void show(struct view *view, const struct event *event)
{
    struct json_view *self = (struct json_view *)view;
    const bool is_notice =
        event->kind == EVENT_LOST || event->kind == EVENT_THROTTLE || event->kind == EVENT_SOURCE;
    if (event->kind == EVENT_MAP && event->answer->interim ? wants_snapshot(self, event)
                                                           : is_notice || view_admit(view, event))
        json_write_event(&view->output->pending, event, self->start);
}

static void advance(struct view *view, uint64_t time)
{
    (void)view;
    (void)time;
}

static void finish(struct view *view, const struct run_summary *summary)
{
    json_write_summary(&view->output->pending, view->events, summary);
}

static void close_view(struct view *view)
{
    free(view);
}

struct view *json_view_new(struct output *output)
{
    static const struct view_operations operations = {start, show, advance, finish, close_view};
    struct json_view *self = allocate_zeroed(1, sizeof *self);
    self->view = (struct view){
        .operations = &operations, .output = output, .room = UINT64_MAX, .takes_any_record = true};
    return &self->view;
}
