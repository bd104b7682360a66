/* Calls and system calls as slices of a timeline. Each is held until it ends, since only then is it known to
 * nest. A zeroed one is ready once `timeline` is set. */
#pragma once

#include "view/export/timeline.h"

struct slices {
    struct timeline *timeline;
    struct table by_id;
    struct table innermost; /* by track */
    struct table blocked;   /* system calls, by track */
    size_t bytes;
    struct text joined;
};

/* `args` and `results` are members, each after a comma. */
void slices_call(struct slices *self, const struct event *event, const struct text *args);
void slices_return(struct slices *self, const struct event *event, const struct text *results);
/* Takes a system call, pending or not. */
void slices_syscall(struct slices *self, const struct event *event, const char *name,
                    const struct text *args);
/* What is still running lasts until `end`. */
void slices_finish(struct slices *self, uint64_t end);
void slices_free(struct slices *self);
