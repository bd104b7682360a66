/* The BPF programs that capture system calls: loading them, and telling them about the target. */
#pragma once

#include "engine/bpf/syscalls/switchboard.h"
#include "engine/engine.h"

#include <bpf/libbpf.h>

struct tap_order {
    const struct syscall_request *request;
    struct scope_rule scope;
    int stream; /* a ring buffer to write to, or negative for a flight recorder */
    uint32_t stream_size;
    uint32_t rings, ring_size;
    enum ring_owner ring_owner;
    struct switchboard_ids switchboard; /* to join, under RINGS_BY_CONTAINER */
};

/* A zeroed one is closed. */
struct tap {
    struct bpf_object *object;
    struct tap_status *status;
    uint64_t secret;
    VEC(struct bpf_link *) links;
    struct switchboard switchboard;
};

/* Loads and attaches the programs, switched off. Call tap_close even if this fails. */
bool tap_open(struct tap *tap, const struct tap_order *order, struct error *error);
/* When it returns, no record is still being made. */
void tap_detach(struct tap *tap);
void tap_close(struct tap *tap);

void tap_switch(struct tap *tap, bool on);
void tap_set_scope(struct tap *tap, struct scope_rule scope);
void tap_admit(struct tap *tap, pid_t pid, bool after_exec);
void tap_know_goroutines(struct tap *tap, uint64_t inode, const struct goroutine_layout *layout);
/* Lets the next new owner take the ring. */
void tap_offer_ring(struct tap *tap, uint32_t index);
/* Only before any is offered. */
void tap_assign_ring(struct tap *tap, uint32_t index, uint64_t owner);

uint64_t tap_lost(const struct tap *tap);
/* The estimated nanoseconds that the target has spent in the programs. */
uint64_t tap_spent(const struct tap *tap, uint64_t *calls);
/* The object owns the descriptor. */
int tap_map(const struct tap *tap, const char *name);
