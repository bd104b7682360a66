/* From a flight recorder's records to a saved run. */
#pragma once

#include "run/flight/registry.h"

#define DUMP_PREFIX "glim-flight-"

struct dump {
    const struct recorder_card *card;
    struct snapshot snapshot;
    char *const *argv;
    const char *reason;
    uint64_t end;   /* later records are left out; 0 for the present */
    uint64_t last;  /* only this much time; 0 for all */
    uint64_t epoch; /* the wall clock's time when the monotonic one was 0; 0 for as it is now */

    uint64_t events; /* set once it is written */
};

/* The file appears whole or not at all. With a NULL path it goes to standard output, and as text if that is a
 * terminal and not `json`. */
bool dump_write(struct dump *dump, const char *path, bool json, struct error *error);
/* Sets `path`. Then removes the oldest dumps there, but never the new one, until they fit in `most` bytes. */
bool dump_into_folder(struct dump *dump, const char *folder, uint64_t most, pid_t pid, struct text *path,
                      struct error *error);
/* Makes the folder if need be, and replaces `out` with its absolute path. */
bool dump_folder_prepare(const char *folder, char *out, size_t size, struct error *error);
/* Removes the oldest files with this prefix and suffix, but never `kept`, until they fit in `most` bytes. */
void dumps_prune(const char *path, const char *prefix, const char *suffix, const char *kept, uint64_t most);
/* Appends "process 12 exited with 3", or the like. */
void death_describe(struct text *out, const struct syscall_record *death);
