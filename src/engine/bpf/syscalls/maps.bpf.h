/* The memory that the programs for system calls share with each other and with glim. */
#pragma once

#include <linux/bpf.h>

#include <bpf/bpf_helpers.h>

#include "engine/bpf/syscalls/shared.h"
#include "syscall/capture.h"
#include "syscall/goroutine.h"

const volatile struct tap_settings settings;
struct tap_status status;

#define SIZED_MAP(name, kind, key, value, ...) \
    struct {                                   \
        __uint(type, kind);                    \
        __uint(key_size, sizeof(key));         \
        __uint(value_size, sizeof(value));     \
        __VA_ARGS__                            \
    } name SEC(".maps")

SIZED_MAP(recipes, BPF_MAP_TYPE_ARRAY, uint32_t, struct syscall_recipe,
          __uint(max_entries, ABI_COUNT *SYSCALL_NUMBERS););
/* The kernel never runs one program twice at once on a CPU, and none of these sleeps. */
SIZED_MAP(scratch, BPF_MAP_TYPE_ARRAY, uint32_t, struct capturer);
SIZED_MAP(tallies, BPF_MAP_TYPE_PERCPU_ARRAY, uint32_t, struct tap_tally, __uint(max_entries, 1););
/* By the inode of the program. */
SIZED_MAP(go_layouts, BPF_MAP_TYPE_HASH, uint64_t, struct goroutine_layout, __uint(max_entries, 1024););
SIZED_MAP(rings, BPF_MAP_TYPE_ARRAY, uint32_t, struct flight_ring, __uint(map_flags, BPF_F_MMAPABLE););
/* Which ring each owner has. */
SIZED_MAP(owners, BPF_MAP_TYPE_HASH, uint64_t, uint32_t);

/* The rings that can be taken: first the unused ones, then those that have been deserted longest. */
struct {
    __uint(type, BPF_MAP_TYPE_QUEUE);
    __uint(value_size, sizeof(uint32_t));
} offers SEC(".maps");

struct {
    __uint(type, BPF_MAP_TYPE_RINGBUF);
} stream SEC(".maps");

/* What the entry of a call leaves for its exit. Few calls need one. */
struct mark {
    enum {
        MARK_NONE,
        MARK_READ_AGAIN,
        MARK_SKIP,
    } kind;
    uint32_t number, abi;
    uint64_t arguments[3];
};

struct {
    __uint(type, BPF_MAP_TYPE_TASK_STORAGE);
    __uint(map_flags, BPF_F_NO_PREALLOC);
    __type(key, int);
    __type(value, struct mark);
} marks SEC(".maps");
