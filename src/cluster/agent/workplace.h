/* The private folder of one `agent run`. Its owner holds a lock on it, which tells a live session from the
 * remains of a killed one. */
#pragma once

#include "target/procfs.h"

struct workplace {
    int fd;
    struct text path;
};

/* Call workplace_remove even if this fails. */
bool workplace_make(struct workplace *workplace, struct error *error);
void workplace_remove(struct workplace *workplace);
/* Removes those whose owners are gone, and appends the other owners to `living`, which may be NULL. The
 * caller must own none. */
void workplaces_sweep(struct pid_list *living);
