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

void json_write_start(struct text *out, const struct run_start *start)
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
