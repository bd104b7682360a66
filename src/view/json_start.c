/* The record that starts every JSON output. */
#include "view/json_view.h"

#include "base/clock.h"
#include "event/saved_run.h"
#include "view/host_value.h"
#include "view/json.h"
#include "view/values.h"

#include <time.h>

static void write_wall_time(struct text *out, uint64_t wall_time)
{
    time_t seconds = (time_t)(wall_time / SECOND);
    struct tm parts;
    char date[32];
    strftime(date, sizeof date, "%Y-%m-%dT%H:%M:%S", gmtime_r(&seconds, &parts));
    text_format(out, "\"%s.%09luZ\"", date, wall_time % SECOND);
}

static void write_target(struct text *out, const struct run_target *target)
{
    const struct build_notes notes = run_target_notes(target);
    text_add(out, "{\"exe\":");
    escape_json_string(out, target->path);
    if (target->pid)
        json_number(out, "pid", (uint64_t)target->pid);
    if (*notes.gnu.hex)
        json_string(out, "build_id", notes.gnu.hex);
    if (*notes.go.hex)
        json_string(out, "go_build_id", notes.go.hex);
    text_char(out, '}');
}

static void write_opening(struct text *out, const struct run_start *start)
{
    json_begin_record(out, "start");
    json_number(out, "format", SAVED_RUN_FORMAT);
    json_string(out, "version", GLIM_VERSION);
    json_key(out, "time");
    write_wall_time(out, start->wall_time);
    text_add(out, ",\"argv\":[");
    for (char *const *argument = start->argv; *argument; argument++) {
        text_add(out, argument == start->argv ? "" : ",");
        escape_json_string(out, *argument);
    }
    text_add(out, "],\"targets\":[");
}

void json_write_start(struct text *out, const struct run_start *start)
{
    write_opening(out, start);
    for (size_t i = 0; i < start->target_count; i++) {
        text_add(out, i ? "," : "");
        write_target(out, &start->targets[i]);
    }
    CLEANUP(arena_free) struct arena arena = {0};
    text_add(out, "],\"host\":");
    value_write_json(out, host_value(&arena, &start->host));
    if (start->dump) {
        text_add(out, ",\"dump\":{\"reason\":");
        escape_json_string(out, start->dump->reason);
        json_string(out, "target", start->dump->target);
        text_add(out, start->dump->is_partial ? ",\"overwritten\":true}" : ",\"overwritten\":false}");
    }
    json_end_record(out);
}

void json_write_source(struct text *out, const struct run_source *source)
{
    struct value name = {VALUE_STRING, .name = "source", .next = source->start->first};
    name.bytes = (const uint8_t *)source->name;
    name.size = source->name ? strlen(source->name) : 0;
    values_write_json(out, source->name && !member(source->start, "source") ? &name : name.next, true);
}

void json_write_saved_start(struct text *out, const struct run_start *start)
{
    const struct value *host = member(start->sources->start, "host");
    if (!start->sources->name) {
        json_write_source(out, start->sources);
        return text_char(out, '\n');
    }
    write_opening(out, start);
    for (size_t i = 0; i < start->source_count; i++) {
        for (const struct value *target = member_parts(start->sources[i].start, "targets"); target;
             target = target->next) {
            text_add(out, out->bytes[out->length - 1] == '[' ? "" : ",");
            value_write_json(out, target);
        }
    }
    text_add(out, "],\"host\":");
    value_write_json(out, host ? host : &(struct value){.kind = VALUE_STRUCT});
    for (size_t i = 0; i < start->source_count; i++) {
        text_add(out, i ? "," : ",\"sources\":[");
        json_write_source(out, &start->sources[i]);
    }
    text_char(out, ']');
    json_end_record(out);
}
