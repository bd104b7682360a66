#include "view/report.h"

#include "base/escape.h"
#include "base/match.h"
#include "view/strace_line.h"

static void write_stack(struct text *out, struct json_object *record)
{
    struct json_object *stack = member_of(record, "stack", json_type_array);
    for (size_t i = 0; stack && i < json_object_array_length(stack); i++) {
        struct json_object *frame = json_object_array_get_idx(stack, i);
        const char *file = member_text(frame, "file");
        strace_frame_write(
            out, &(struct call_frame){member_text(frame, "fn"), *file ? file : NULL,
                                      (int)member_number(frame, "line"),
                                      .inlined = member_of(frame, "inlined", json_type_boolean) != NULL});
    }
}

/* False if it is of a kind that has no such line. */
static bool write_record(struct strace_margin *margin, struct text *out, struct json_object *record)
{
    const char *kind = member_text(record, "event");
    const uint64_t duration = member_number(record, "ns");
    if (is_one_of(kind, "lost throttle")) {
        strace_notice_write(out, &(struct event){.kind = same(kind, "lost") ? EVENT_LOST : EVENT_THROTTLE,
                                                 .lost = member_number(record, "count"),
                                                 .reason = member_text(record, "reason"),
                                                 .armed = json_object_get_boolean(
                                                     member_of(record, "armed", json_type_boolean))});
        return true;
    }
    if (!is_one_of(kind, "syscall syscall_pending signal exit") || !*member_text(record, "text"))
        return same(kind, "summary");
    strace_margin_begin(margin, out, member_number(record, "ts"), (uint32_t)member_number(record, "tid"),
                        member_number(record, "goid"));
    escape_plain(out, member_text(record, "text"));
    strace_margin_end(margin, out, member_of(record, "ns", json_type_int) ? &duration : NULL);
    write_stack(out, record);
    return true;
}

void report_write(struct saved_run *run, struct strace_style style, struct output *output)
{
    struct strace_margin margin = {style, .wall_offset = (int64_t)saved_run_wall_time(run)};
    struct json_object *dump = member_of(run->start, "dump", json_type_object);
    uint64_t others = 0;
    if (dump)
        say("%s: a flight dump of %s: %s", run->name, member_text(dump, "target"),
            member_text(dump, "reason"));
    for (struct json_object *record; !output->failure && (record = saved_run_next(run));) {
        others += !write_record(&margin, &output->pending, record);
        if (output_is_full(output))
            output_drain(output, -1, -1);
    }
    output_drain(output, -1, -1);
    if (others)
        say("%s: left out %lu record%s of other kinds than system calls", run->name, others,
            others == 1 ? "" : "s");
    if (run->damaged)
        say("%s: skipped %lu damaged line%s", run->name, run->damaged, run->damaged == 1 ? "" : "s");
    if (!run->has_summary && !output->failure)
        say("%s has no summary: the run was cut off, and is shown as far as it goes", run->name);
}
