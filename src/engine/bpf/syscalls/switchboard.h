/* Each program on the tracepoints of system calls slows every process on the machine. So the recorders of a
 * node's pods share one pair, which passes a call on to the recorder of its pod. It has no owner: each
 * recorder holds it open, and it goes with the last. */
#pragma once

#include "base/error.h"
#include "engine/bpf/syscalls/shared.h"

#include <bpf/libbpf.h>

enum {
    BOARD_LINES = CALL_ENDS, /* after the links */
    BOARD_RELAYS,
    BOARD_PARTS
};

/* What another process needs to join it. All zero for none. */
struct switchboard_ids {
    uint32_t of[BOARD_PARTS];
};

/* A zeroed one is closed. */
struct switchboard {
    struct switchboard_ids ids;
    int parts[BOARD_PARTS];
    uint64_t cgroup;
    uint32_t line;
};

/* Whether the program is a switchboard's or reached through one, and so is not to be attached. */
bool switchboard_covers(const char *program);
/* Has the calls of a cgroup passed to the object's programs. If `known` is gone or full, it starts another
 * switchboard. Processes that join one must take turns. On failure errno is set; call switchboard_leave even
 * then. */
bool switchboard_join(struct switchboard *board, struct switchboard_ids known, struct bpf_object *object,
                      uint64_t cgroup);
void switchboard_leave(struct switchboard *board);
