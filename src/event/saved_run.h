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
/* Instead of that, for a descriptor, which becomes the run's. The first record is then still to be read. */
void saved_run_attach(struct saved_run *run, const char *name, int fd);
/* Keeps that record as the start, with where it came from. */
void saved_run_begin(struct saved_run *run, const struct value *start, const char *source, const char *node);
/* The next record, which lasts until the next call. NULL at the end; and, without `is_at_end`, if a pipe that
 * does not block has no whole one yet. */
const struct value *saved_run_next(struct saved_run *run);
/* The same for text. The line has no newline. */
char *saved_run_next_line(struct saved_run *run, size_t *length);
/* Gives back what memory it can while it waits for a pipe. */
void saved_run_rest(struct saved_run *run);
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
