/* What the BPF programs for system calls and their loader both see. */
#pragma once

#include "syscall/flight_ring.h"
#include "syscall/record.h"

enum {
    MOST_PIDS = 1 << 22,
    MOST_LINES = 64,   /* of a switchboard */
    SCRATCH_USERS = 3, /* the programs that capture memory; each has its own on each CPU */
};

enum call_end {
    CALL_ENTRY,
    CALL_EXIT,
    CALL_ENDS
};

struct switchboard_line {
    uint32_t number;
    uint32_t recorder; /* its pid */
};

enum ring_owner {
    RINGS_BY_CGROUP,
    RINGS_BY_PID,
    RINGS_BY_CONTAINER, /* the cgroups just below the target */
};

/* Constant once loaded, so the verifier skips the code that they rule out. */
struct tap_settings {
    struct capture_options options;
    uint32_t pid_namespace; /* the inode of glim's own, or 0 if that is the first one */
    uint32_t own_pid;
    uint32_t admits_descendants, admits_cgroup, admits_program, admits_all;
    uint32_t watermark;        /* the bytes in the stream at which its reader is woken */
    uint32_t rings, ring_size; /* of a flight recorder; the stream then carries only deaths, and wake-ups */
    uint32_t ring_owner;
    uint64_t secret; /* see struct flight_ring */
};

struct tap_status {
    uint64_t pid_namespace; /* the address of glim's, once a program has found it */
    uint32_t pid_level;     /* and how deep it is */
    uint32_t on;
    uint32_t held; /* a launched command, until its execve */
    uint32_t knows_go;
    uint64_t cgroup, program_inode, program_size;
    uint64_t marked; /* threads with a mark */
    uint64_t lost;
    uint64_t rings_offered;
    uint64_t members[MOST_PIDS / 64]; /* a bit for each pid */
};

/* On one CPU. */
struct tap_tally {
    uint64_t calls, reads;
};
