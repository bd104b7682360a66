/* A recorder's care of its rings, as cgroups come and go. In a pod, it also portrays each container, and
 * keeps the recording of one that has ended. */
#pragma once

#include "engine/bpf/syscalls/tap.h"
#include "run/flight/registry.h"

/* Set all but the last. */
struct tenants {
    struct tap *tap;
    struct rings *rings;
    struct recorder_card *card;
    const struct registration *registration;
    const struct roster *pod; /* NULL for other targets */
    uint64_t kept_size;
    struct tenant *all; /* of a pod: one for each ring */
};

/* Gives rings to a pod's present containers, and offers the rest to the kernel. */
void tenants_open(struct tenants *self);
/* The ring for a process that was there at the start. */
uint32_t tenants_ring_of(const struct tenants *self, pid_t pid);
/* Deals with new programs, and with cgroups that are gone. */
void tenants_update(struct tenants *self);
/* Lets the kernel take the rings of those. */
void tenants_release(struct tenants *self);
void tenants_close(struct tenants *self);
