/* What is captured of system calls, by the kernel or through ptrace. This header is also compiled to BPF. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum syscall_abi {
    ABI_X86_64,
    ABI_I386,
    ABI_COUNT
};

enum {
    SYSCALL_ARGUMENTS = 6,
    SYSCALL_NUMBERS = 512, /* of one ABI. The last stands for all that are higher, or negative. */
};

enum syscall_record_kind {
    RECORD_ENTER,  /* `value` is the goroutine's id or NO_GOROUTINE */
    RECORD_EXIT,   /* `value` is the result; an error is sign-extended. The record may end there. */
    RECORD_SIGNAL, /* `number` is the signal, and `arguments` are the first bytes of its 64-bit siginfo */
    RECORD_DEATH,  /* of a thread; `value` is a wait status and `number` has DEATH_ flags. It ends there. */
    RECORD_RENAME, /* the thread that is in execve became the main one. `value` is its old id, or 0. It ends
                      there. */
    RECORD_SEED,   /* as RECORD_ENTER, for a call that was found under way */
};

enum {
    DEATH_OF_PROCESS = 1, /* it was the last thread */
    DEATH_BY_OOM = 2,
    DEATH_OF_INIT = 4, /* it was pid 1 of its namespace */
};

#define NO_GOROUTINE UINT64_MAX
/* Tells these records from the machine's, which start with a time. */
#define SYSCALL_STAMP UINT64_MAX

/* Chunks follow it. */
struct syscall_record {
    uint64_t stamp;
    uint64_t time;
    uint32_t pid, tid;
    uint32_t number;
    uint16_t size; /* with its chunks, in whole words */
    uint8_t kind, abi;
    uint64_t value;
    uint64_t arguments[SYSCALL_ARGUMENTS]; /* those of a 32-bit call are zero-extended */
};

enum syscall_chunk_kind {
    CHUNK_MEMORY,     /* what was at `address` */
    CHUNK_COUNT,      /* one word: the length of the list of pointers or dirents at `address` */
    CHUNK_DESCRIPTOR, /* what descriptor number `address` stood for, as /proc/PID/fd would say, with no NUL */
    CHUNK_DENTRIES,   /* the same as the kernel has it: a struct syscall_file, then names from the last to the
                         first */
    CHUNK_COMMAND_LINE, /* after an execve: the strings of the list at `address`, one after another */
    CHUNK_REGISTERS,    /* REG_COUNT words */
    CHUNK_STACK,        /* what was at `address`, which is the stack pointer */
};

/* `size` bytes follow, padded to whole words. */
struct syscall_chunk {
    uint64_t address;
    uint32_t size, kind;
};

struct syscall_file {
    uint64_t inode;
    uint32_t magic;      /* of its file system */
    uint16_t is_deleted; /* it has no name any more */
    uint16_t is_whole;   /* the names reach the root */
};

/* What a rule copies. Unless it says otherwise, that is at the address in its `argument`. */
enum rule_kind {
    RULE_NONE,
    RULE_FIXED,      /* `size` bytes, or as many of them as can be read */
    RULE_PATH,       /* a string, up to the limit for paths, with its NUL */
    RULE_STRING,     /* the same, up to one byte more than the limit for strings */
    RULE_BUFFER,     /* as many bytes as `length` says, up to the limit for strings */
    RULE_ARRAY,      /* as many elements of `size` bytes as `length` says, up to ARRAY_BYTES in all */
    RULE_INDIRECT,   /* two pointer-sized words, and `size` bytes at the address in the first */
    RULE_IOVECS,     /* as many iovecs as `length` says, and their buffers */
    RULE_MESSAGE,    /* a msghdr with its address, its iovecs and their buffers, and its control data */
    RULE_MESSAGES,   /* as many mmsghdrs as `length` says, likewise */
    RULE_STRINGS,    /* a list of pointers that ends with NULL, and the strings */
    RULE_COUNT,      /* only the length of such a list */
    RULE_SOCKETCALL, /* `size` words, and the start of what each points to, or the message that one does */
    RULE_ENTRIES, /* only the number of dirents in `length` bytes; `size` is where each has its own length */
    RULE_POLLED,  /* the names of the descriptors in as many pollfds as `length` says */
    RULE_DESCRIPTOR,  /* the name of the descriptor in `argument`, which may be FROM_RESULT or AT_FDCWD */
    RULE_DESCRIPTORS, /* the names of `size` descriptors in an array of ints */
};

enum {
    FROM_RESULT = SYSCALL_ARGUMENTS, /* in place of an argument's index */
    RULES = 5,
    ARRAY_BYTES = 4096,
    LIST_ITEMS = 32, /* of iovecs, messages and strings */
};

struct capture_rule {
    uint8_t kind, argument;
    uint8_t length; /* the index of an argument */
    /* Unless `when` is 0, the rule applies only if it has the bit that the low 5 bits of `selector` name. */
    uint8_t selector;
    uint32_t when;
    uint16_t size;
    uint16_t on_failure; /* a rule for the exit applies even if the call has failed */
};

/* Each list of rules ends at the first RULE_NONE. */
struct syscall_recipe {
    uint32_t selected;
    struct capture_rule entry[RULES], exit[RULES];
};

/* Offsets in one Go program's runtime. */
struct goroutine_layout {
    int64_t from_thread;                 /* of the current goroutine, from the thread pointer */
    uint64_t id, machine;                /* in a goroutine */
    uint64_t current_goroutine, c_calls; /* in a machine */
};

struct capture_options {
    uint32_t string, path; /* limits, in bytes */
    uint32_t stack;        /* bytes of the stack to copy at an entry, or 0 */
    uint32_t record;       /* the most bytes in a record, at most RECORD_ROOM */
};

enum {
    RECORD_ROOM = 60 * 1024,
    SHORT_RECORD = __builtin_offsetof(struct syscall_record, arguments),
};
