/* The records of Trace Event JSON, and the tracks that they lie on. */
#pragma once

#include "base/arena.h"
#include "base/table.h"
#include "view/view.h"

/* A process and a thread, as the viewer knows them. The numbers of a single run's threads are their own. */
struct track {
    uint32_t pid, tid;
};

static inline uint64_t track_key(struct track track)
{
    return (uint64_t)track.pid << 32 | track.tid;
}

struct timeline {
    struct output *output;
    uint64_t start;
    bool has_records;
    struct table named;    /* tracks */
    struct table programs; /* by a track's pid: the name of what it runs, where a start record says */
    struct table sources;  /* by the hash of a source's name: its number, from 1 */
    struct arena arena;
};

void timeline_open(struct timeline *self, const struct run_start *start);
void timeline_free(struct timeline *self);

/* That of the event's goroutine or thread, of its thread's profile, or without a thread that of its run. It
 * is named first, if it is new. */
struct track timeline_track(struct timeline *self, const struct event *event);

/* Begins a record, to which the caller may add members. */
struct text *timeline_begin(struct timeline *self, char phase, const char *category, const char *name,
                            struct track track, uint64_t time);
/* Ends it. `args` is NULL, or members that each follow a comma. */
void timeline_end(struct timeline *self, const struct text *args);
void timeline_slice(struct timeline *self, const char *category, const char *name, struct track track,
                    uint64_t time, uint64_t duration, const struct text *args);
/* `scope` is 't' for a mark on the track, and 'g' for one across all. */
void timeline_instant(struct timeline *self, const char *category, const char *name, struct track track,
                      uint64_t time, char scope, const struct text *args);

/* A member of a saved record that is a string, or "". */
const char *saved_text(struct arena *arena, const struct value *record, const char *key);
