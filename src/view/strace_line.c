#include "view/strace_line.h"

#include "base/clock.h"
#include "event/json_reader.h"
#include "syscall/catalogue.h"
#include "view/json.h"
#include "view/values.h"

#include <sys/wait.h>
#include <time.h>

enum {
    RESULT_COLUMN = 39
};

void strace_name_write(struct text *out, enum syscall_abi abi, uint32_t number)
{
    const char *name = syscall_name(abi, number);
    if (name)
        text_add(out, name);
    else
        text_format(out, "syscall_%#x", number);
}

void strace_call_name_write(struct text *out, const struct event *event)
{
    if (event->saved)
        text_add(out, member_text(event->saved, "name"));
    else
        strace_name_write(out, event->syscall->call.entry->abi, event->syscall->call.entry->number);
}

struct syscall_outcome syscall_outcome_of(const struct event *event)
{
    if (event->saved) {
        const struct value *result = member(event->saved, "ret"), *duration = member(event->saved, "ns");
        return (struct syscall_outcome){result && result->kind != VALUE_NULL,
                                        duration && value_is_number(duration),
                                        *member_text(event->saved, "errno") != '\0'};
    }
    const struct syscall_record *exit = event->syscall->call.exit;
    return (struct syscall_outcome){exit != NULL, event->syscall->is_timed, exit && syscall_has_failed(exit)};
}

static void write_described_name(struct text *out, const struct syscall_event *details)
{
    if (details->description->name)
        text_add(out, details->description->name);
    else
        strace_name_write(out, details->call.entry->abi, details->call.entry->number);
}

static void write_call(struct text *out, const struct event *event, bool resumes)
{
    const struct syscall_event *details = event->syscall;
    const struct description *said = details->description;
    const size_t start = out->length, skipped = resumes && details->was_pending ? said->entry_length : 0;
    if (event->kind == EVENT_SYSCALL_PENDING) {
        text_append(out, said->call.bytes, said->entry_length);
        return text_add(out, " <unfinished ...>");
    }
    if (skipped) {
        text_add(out, "<... ");
        write_described_name(out, details);
        text_add(out, " resumed>");
    }
    text_append(out, said->call.bytes + skipped, said->call.length - skipped);
    text_add(out, said->is_whole ? "" : " <unfinished ...>)");
    const size_t padding = RESULT_COLUMN - MIN(out->length - start, RESULT_COLUMN);
    memset(text_room(out, padding), ' ', padding);
    out->length += padding;
    text_add(out, " = ");
    if (details->call.exit)
        text_append(out, said->result.bytes, said->result.length);
    else
        text_char(out, '?');
}

static void write_death(struct text *out, const struct syscall_record *death)
{
    const int status = (int)death->value;
    if (!WIFSIGNALED(status))
        return text_format(out, "+++ exited with %d +++", WEXITSTATUS(status));
    text_add(out, "+++ killed by ");
    signal_name_write(out, WTERMSIG(status));
    text_add(out, WCOREDUMP(status)              ? " (core dumped) +++"
                  : death->number & DEATH_BY_OOM ? " (out of memory) +++"
                                                 : " +++");
}

/* A record that was made without its `text` still has its parts. */
static void write_saved(struct text *out, const struct event *event)
{
    const char *line = member_text(event->saved, "text");
    const struct value *arguments = member_parts(event->saved, "args"), *result = member(event->saved, "ret");
    if (*line)
        return escape_plain(out, line);
    if (event->kind == EVENT_SIGNAL || event->kind == EVENT_EXIT)
        return value_write_text(out, event->saved, "NULL");
    escape_plain(out, member_text(event->saved, "name"));
    text_char(out, '(');
    for (const struct value *argument = arguments; argument; argument = argument->next) {
        text_add(out, argument == arguments ? "" : ", ");
        value_write_text(out, argument, "NULL");
    }
    text_add(out, ") = ");
    value_write_text(out, result ? result : &(struct value){.kind = VALUE_NULL}, "?");
    text_add(out, *member_text(event->saved, "errno") ? " " : "");
    escape_plain(out, member_text(event->saved, "errno"));
}

void strace_line_write(struct text *out, const struct event *event, bool resumes)
{
    if (event->saved)
        return write_saved(out, event);
    if (event->kind == EVENT_EXIT)
        return write_death(out, event->syscall->call.entry);
    if (event->kind != EVENT_SIGNAL)
        return write_call(out, event, resumes);
    text_add(out, "--- ");
    text_append(out, event->syscall->description->call.bytes, event->syscall->description->call.length);
    text_add(out, " ---");
}

static void write_signal_member(struct text *out, int number)
{
    text_add(out, ",\"signal\":\"");
    signal_name_write(out, number);
    text_char(out, '"');
}

static void write_outcome_members(struct text *out, const struct event *event)
{
    const struct syscall_record *exit = event->syscall->call.exit;
    const bool has_failed = exit && syscall_has_failed(exit);
    const char *name = has_failed ? errno_name((int)-exit->value) : NULL;
    json_key(out, "ret");
    if (exit)
        text_signed(out, has_failed ? -1 : (int64_t)exit->value);
    else
        text_add(out, "null");
    json_key(out, "errno");
    if (name)
        escape_json_string(out, name);
    else if (has_failed)
        text_format(out, "\"%d\"", (int)-exit->value);
    else
        text_add(out, "null");
    json_key(out, "ns");
    if (event->syscall->is_timed)
        text_unsigned(out, event->duration);
    else
        text_add(out, "null");
}

static void write_death_members(struct text *out, const struct syscall_record *death)
{
    const int status = (int)death->value;
    if (!WIFSIGNALED(status))
        return json_number(out, "status", (uint64_t)WEXITSTATUS(status));
    write_signal_member(out, WTERMSIG(status));
    text_add(out, WCOREDUMP(status) ? ",\"core_dumped\":true" : "");
    text_add(out, death->number & DEATH_BY_OOM ? ",\"out_of_memory\":true" : "");
}

void strace_members_write(struct text *out, const struct event *event)
{
    const struct syscall_record *record = event->syscall->call.entry;
    struct description *said = event->syscall->description;
    if (event->kind == EVENT_EXIT) {
        CLEANUP(text_free) struct text line = {0};
        write_death_members(out, record);
        write_death(&line, record);
        return json_string(out, "text", text_string(&line));
    }
    if (event->kind == EVENT_SIGNAL) {
        write_signal_member(out, (int)record->number);
        json_key(out, "info");
    } else {
        text_add(out, ",\"name\":\"");
        write_described_name(out, event->syscall);
        text_add(out, record->abi == ABI_I386 ? "\",\"abi\":\"i386\",\"args\":"
                                              : "\",\"abi\":\"x86_64\",\"args\":");
    }
    text_append(out, said->json.bytes, said->json.length);
    if (event->kind == EVENT_SYSCALL)
        write_outcome_members(out, event);
    if (event->depth)
        json_number(out, "depth", event->depth);
    said->scratch.length = 0;
    strace_line_write(&said->scratch, event, false);
    json_key(out, "text");
    escape_json(out, said->scratch.bytes, said->scratch.length);
}

static void write_microseconds(struct text *out, uint64_t time)
{
    char *at = text_room(out, 7);
    uint32_t rest = (uint32_t)(time % SECOND / MICROSECOND);
    at[0] = '.';
    for (int digit = 6; digit > 0; digit--, rest /= 10)
        at[digit] = (char)('0' + rest % 10);
    out->length += 7;
}

static void write_clock(struct strace_margin *margin, struct text *out, uint64_t wall)
{
    const time_t second = (time_t)(wall / SECOND);
    struct tm parts;
    if (second != margin->second || !*margin->clock)
        strftime(margin->clock, sizeof margin->clock, "%H:%M:%S",
                 localtime_r(&second, &parts) ? &parts : &(struct tm){0});
    margin->second = second;
    if (margin->style.clock >= CLOCK_SINCE_EPOCH)
        text_unsigned(out, wall / SECOND);
    else
        text_add(out, margin->clock);
    if (margin->style.clock > CLOCK_IN_SECONDS)
        write_microseconds(out, wall);
    text_char(out, ' ');
}

void strace_margin_begin(struct strace_margin *margin, struct text *out, uint64_t time, uint32_t tid,
                         uint64_t goid)
{
    margin->first_tid = margin->first_tid ? margin->first_tid : tid;
    margin->names_threads |= tid && tid != margin->first_tid;
    if (tid && (margin->names_threads || goid)) {
        text_add(out, "[pid ");
        for (uint32_t least = 10000; tid < least; least /= 10)
            text_char(out, ' ');
        text_unsigned(out, tid);
        if (goid) {
            text_add(out, " g");
            text_unsigned(out, goid);
        }
        text_add(out, "] ");
    }
    if (margin->style.clock)
        write_clock(margin, out, time + (uint64_t)margin->wall_offset);
}

void strace_margin_end(const struct strace_margin *margin, struct text *out, const uint64_t *duration)
{
    if (duration && margin->style.durations) {
        text_add(out, " <");
        text_unsigned(out, *duration / SECOND);
        write_microseconds(out, *duration);
        text_char(out, '>');
    }
    text_char(out, '\n');
}

void strace_notice_write(struct text *out, const struct event *event)
{
    if (event->kind == EVENT_THROTTLE)
        return text_add(out, event->armed ? "--- watching again ---\n"
                                          : "--- over the budget: not watching ---\n");
    text_format(out, "--- lost %lu call%s: ", event->lost, event->lost == 1 ? "" : "s");
    escape_plain(out, event->reason);
    text_add(out, " ---\n");
}

void strace_frame_write(struct text *out, const struct call_frame *frame)
{
    text_add(out, " > ");
    escape_plain(out, frame->function);
    if (frame->file) {
        text_add(out, "  ");
        escape_plain(out, frame->file);
        text_format(out, ":%d", frame->line);
    }
    text_add(out, frame->inlined ? " (inlined)\n" : "\n");
}
