/* System calls, signals and exits as strace words them, in text and as JSON's members. */
#pragma once

#include "view/view.h"

/* The line without its prefix or its end. With `resumes`, a call that was shown as pending has only the rest.
 */
void strace_line_write(struct text *out, const struct event *event, bool resumes);
void strace_members_write(struct text *out, const struct event *event);
/* Appends the call's name, or "syscall_0x1c8". */
void strace_name_write(struct text *out, enum syscall_abi abi, uint32_t number);

/* These take a live or a saved system call. */
struct syscall_outcome {
    bool has_returned, is_timed, has_failed;
};

struct syscall_outcome syscall_outcome_of(const struct event *event);
void strace_call_name_write(struct text *out, const struct event *event);

/* What comes before and after a line. */
struct strace_margin {
    struct strace_style style;
    int64_t wall_offset; /* from the times that it is given */
    uint32_t first_tid;
    bool names_threads;
    time_t second;
    char clock[16];
};

void strace_margin_begin(struct strace_margin *margin, struct text *out, uint64_t time, uint32_t tid,
                         uint64_t goid);
/* `duration` may be NULL. */
void strace_margin_end(const struct strace_margin *margin, struct text *out, const uint64_t *duration);
/* These write whole lines: for a loss or a throttle, and for one frame of a stack. */
void strace_notice_write(struct text *out, const struct event *event);
void strace_frame_write(struct text *out, const struct call_frame *frame);
