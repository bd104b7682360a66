/* The recording of one container of a pod, whether it runs or has ended. */
#pragma once

#include "run/flight/dump.h"
#include "run/flight/kept.h"

struct container_dump {
    struct recording recording;
    struct recorder_card card;
    struct text reason;
};

/* `id` may be the start of one. Fills in all of `dump` that comes from the recording; it points into `self`,
 * which must be zeroed. Free both even if this fails. */
bool container_dump_find(struct container_dump *self, const char *id, struct dump *dump, struct error *error);
void container_dump_free(struct container_dump *self);
