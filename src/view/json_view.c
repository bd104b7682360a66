/* JSON Lines, which is also the format of saved runs. docs/json.md describes it. */
#include "view/json_view.h"

#include "base/clock.h"
#include "view/json.h"
#include "view/values.h"

#include <time.h>

enum {
    FORMAT_VERSION = 1
};

#define NOT_DESCRIBED "{\"$unavailable\":\"no debug info\"}"

struct json_view {
    struct view view;
    uint64_t start;
};

static void write_wall_time(struct text *out, uint64_t wall_time)
{
    time_t seconds = (time_t)(wall_time / SECOND);
    struct tm parts;
    char date[32];
    strftime(date, sizeof date, "%Y-%m-%dT%H:%M:%S", gmtime_r(&seconds, &parts));
    text_format(out, "\"%s.%09luZ\"", date, wall_time % SECOND);
}

void json_write_start(struct text *out, const struct run_start *start)
{
    json_begin_record(out, "start");
    json_number(out, "format", FORMAT_VERSION);
    json_string(out, "version", GLIM_VERSION);
    json_key(out, "time");
    write_wall_time(out, start->wall_time);
    text_add(out, ",\"argv\":[");
    for (char *const *argument = start->argv; *argument; argument++) {
        text_add(out, argument == start->argv ? "" : ",");
        escape_json_string(out, *argument);
    }
    text_add(out, "],\"targets\":[");
    for (size_t i = 0; i < start->target_count; i++) {
        text_add(out, i ? ",{\"exe\":" : "{\"exe\":");
        escape_json_string(out, start->targets[i].path);
        if (start->targets[i].pid)
            json_number(out, "pid", (uint64_t)start->targets[i].pid);
        text_char(out, '}');
    }
    text_add(out, "],\"host\":{\"name\":");
    escape_json_string(out, start->host.name);
    json_string(out, "kernel", start->host.kernel);
    json_string(out, "arch", start->host.architecture);
    json_string(out, "cpu", start->host.cpu);
    json_number(out, "cpus", start->host.cpus);
    json_number(out, "memory", start->host.memory);
    text_char(out, '}');
    json_end_record(out);
}

void json_write_summary(struct text *out, uint64_t events, const struct run_summary *summary)
{
    json_begin_record(out, "summary");
    json_number(out, "events", events);
    json_number(out, "lost", summary->lost);
    text_format(out, ",\"overhead\":%.6f,\"probes\":[", summary->overhead);
    for (size_t i = 0; i < summary->probe_count; i++) {
        text_add(out, i ? ",{\"probe\":" : "{\"probe\":");
        escape_json_string(out, summary->probes[i].name);
        json_number(out, "hits", summary->probes[i].hits);
        text_add(out, ",\"watched\":1.0}");
    }
    text_char(out, ']');
    json_end_record(out);
}

static void start(struct view *view, const struct run_start *start)
{
    ((struct json_view *)view)->start = start->time;
    json_write_start(&view->output->pending, start);
}

static void write_call_or_return(struct text *out, const struct event *event)
{
    json_number(out, "pid", event->pid);
    json_number(out, "tid", event->tid);
    if (event->has_goid)
        json_number(out, "goid", event->goid);
    json_number(out, "id", event->id);
    json_string(out, "fn", event->function);
    bool is_call = event->kind == EVENT_CALL;
    json_number(out, is_call ? "depth" : "ns", is_call ? event->depth : event->duration);
    if (!is_call && event->exit != EXIT_RETURNED)
        return json_string(out, "exit", call_exit_name(event->exit));
    json_key(out, is_call ? "args" : "ret");
    if (event->described)
        values_write_json(out, event->values, is_call);
    else
        text_add(out, is_call ? NOT_DESCRIBED : "[" NOT_DESCRIBED "]");
}

static void show(struct view *view, const struct event *event)
{
    struct text *out = &view->output->pending;
    uint64_t start = ((struct json_view *)view)->start;
    json_begin_record(out, event->kind == EVENT_CALL     ? "call"
                           : event->kind == EVENT_RETURN ? "return"
                                                         : "lost");
    json_number(out, "ts", event->time - MIN(event->time, start));
    if (event->kind == EVENT_LOST) {
        json_number(out, "count", event->lost);
        json_string(out, "reason", event->reason);
    } else {
        write_call_or_return(out, event);
        view->events++;
        view->room--;
    }
    json_end_record(out);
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
    self->view = (struct view){&operations, output, UINT64_MAX, 0};
    return &self->view;
}
