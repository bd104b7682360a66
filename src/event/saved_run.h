/* Reads a saved run, one record at a time. */
#pragma once

#include "event/json_reader.h"

enum {
    SAVED_RUN_FORMAT = 1
};

struct saved_run {
    const char *name;
    int fd;
    struct text unread; /* from `taken` on */
    size_t taken, searched;
    bool is_at_end, is_wide, is_packed;
    int failure; /* an errno value */
    struct arena lasting, passing;
    const struct value *start;
    uint64_t damaged; /* lines that were no record */
};

/* Reads the start record. "-" is standard input. Call saved_run_close even if this fails. */
bool saved_run_open(struct saved_run *run, const char *path, struct error *error);
/* The next record, which lasts until the next call; NULL at the end. */
const struct value *saved_run_next(struct saved_run *run);
/* Frees all but the start record, once the rest has been read. */
void saved_run_shrink(struct saved_run *run);
void saved_run_close(struct saved_run *run);

/* Whether this glim can read a run that begins with this record, which may be NULL. */
bool start_record_check(const struct value *start, const char *name, struct error *error);
/* When the run began, in nanoseconds since 1970; 0 if that is not known. */
uint64_t start_record_time(const struct value *start);
/* The command of glim that made it, such as "trace"; or "". */
const char *start_record_command(const struct value *start);
bool start_record_has_option(const struct value *start, const char *option);
