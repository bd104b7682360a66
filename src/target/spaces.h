/* What processes have mapped: names for their addresses, and their call stacks. */
#pragma once

#include "base/arena.h"
#include "target/files.h"

#include <stdint.h>
#include <sys/types.h>

struct spaces;

/* Files are read through `files`, which must outlive the result. */
struct spaces *spaces_new(struct files *files);
void spaces_free(struct spaces *spaces);
/* Follows a process's mappings from now on, through an exec too, so that they are known even after it has
 * exited. Those of other processes are read when they are first needed. */
void spaces_watch(struct spaces *spaces, pid_t pid);
/* The same for the processes that start in a cgroup: see mapping_feed_follow_many. */
void spaces_watch_many(struct spaces *spaces, int cgroup);
/* For a caller that hears the kernel's reports itself, in order with the addresses that it asks about. */
void spaces_tell(struct spaces *spaces, const struct mapping_news *news);
/* Reads a process's present mappings. */
void spaces_list(struct spaces *spaces, pid_t pid);
/* Forgets processes that exited long ago. */
void spaces_tidy(struct spaces *spaces);
/* Takes in what has been mapped since the last call. It is cheap when nothing has. */
void spaces_update(struct spaces *spaces);

/* The symbol that includes this address, or NULL. It lives as long as `spaces`. */
const char *spaces_symbol(struct spaces *spaces, pid_t pid, uint64_t address, uint64_t *offset);
/* The file whose code includes this address, or NULL. Sets the link-time address. */
struct module *spaces_module(struct spaces *spaces, pid_t pid, uint64_t address, uint64_t *linked);

struct code_place {
    struct module *module; /* NULL unless it is in a file that can be read */
    uint64_t linked;
    const char *path;              /* NULL unless it is in a file */
    const struct frame_rule *rule; /* never NULL; valid until the next look-up */
};

/* `in_call` is as for frame_rules_at. False if the address is known to hold no code. */
bool spaces_place(struct spaces *spaces, pid_t pid, uint64_t address, bool in_call, struct code_place *out);

/* A thread's registers, and a copy of the top of its stack. */
struct stack_sample {
    pid_t pid;
    const uint64_t *registers; /* REG_COUNT of them */
    uint64_t start;            /* the address of the first byte; at or below the stack pointer */
    const uint8_t *bytes;
    size_t size;
    const uint64_t *chain; /* the instruction pointer, and the return addresses that frame pointers led to */
    size_t chain_count;
    bool has_few_registers; /* only the instruction and stack pointers are known */
};

/* Gives the instruction pointer and then each return address, by call frame information, and by frame
 * pointers where there is none. Returns how many. *complete is false if the copy or `most` ended before the
 * stack did. */
size_t spaces_unwind(struct spaces *spaces, const struct stack_sample *sample, uint64_t *addresses,
                     size_t most, bool *complete);

/* In place of an address. */
enum {
    LOCATED_GAP,    /* a frame that is known to be missing */
    LOCATED_SIGNAL, /* between a handler and what it interrupted */
};

/* As spaces_unwind, but each address lies in the instruction that its frame is at. Where the copy ends, or
 * the stack goes on elsewhere, the chain is followed as far as it can be trusted. */
size_t spaces_locate_frames(struct spaces *spaces, const struct stack_sample *sample, uint64_t *addresses,
                            size_t most, bool *complete);
