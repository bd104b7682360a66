/* The programs that cannot sleep, each loaded as a copy of one template.
 *
 * libbpf loads the template, which does nothing as it stands, and so resolves its references to maps and to
 * the kernel's structures. A copy has the placeholders of shared.h filled in. The verifier then sees only the
 * code for that kind of entry, so one source serves every program type, and all share their maps. */
#pragma once

#include "engine/bpf/shared.h"

#include <bpf/libbpf.h>

struct instance {
    enum entry entry;
    bool multi;        /* a kprobe that is to be attached through a kprobe_multi link */
    uint32_t function; /* the BTF id for fentry and fexit */
    uint64_t cookie;   /* for the entries that have it built in */
    uint32_t copy;     /* tells apart programs that are otherwise the same */
};

/* The program's descriptor; or negative, with errno set. */
int instance_load(const struct bpf_object *object, struct instance instance);
