/* What a compiled script or filter adds to a plan: how to read its records and its maps. */
#pragma once

#include "plan/plan.h"

enum shape_kind {
    SHAPE_UNKNOWN,
    SHAPE_INTEGER, /* one word */
    SHAPE_STRING,  /* padded with NULs */
    SHAPE_BUFFER,  /* a word with the length, then the bytes */
    SHAPE_TUPLE,
    SHAPE_KERNEL_STACK, /* addresses, padded with zeros */
};

enum look {
    LOOK_PLAIN,
    LOOK_KERNEL_SYMBOL,
    LOOK_USER_SYMBOL, /* a tuple of the address and the process */
    LOOK_PROBE,       /* the index of one of the plan's probes */
    LOOK_TIME,        /* since boot, shown by `format` */
};

/* The layout of a value that the machine holds as flat bytes: in a variable, a key, a map's value or a
 * record. */
struct shape {
    enum shape_kind kind;
    uint32_t size; /* in whole words */
    bool is_signed;
    bool from_source; /* `type` is the module's, and what it points to is in the process */
    enum look look;
    const char *format;
    struct type *type; /* of an integer that is a pointer, an enum or a bool; otherwise NULL */
    struct shape *parts;
    size_t count;
};

/* Why an evaluation can fail at a hit. */
enum failure {
    FAILED_DIVISION = 1,
    FAILED_NIL,
    FAILED_READ,
    FAILED_INDEX,
    FAILED_ABSENT,
    FAILED_SEARCH,
    FAILED_MAP_FULL,
    FAILED_STASH_FULL,
    /* These two are only counted: */
    FAILED_CUT,
    FAILED_TO_RETURN,
    FAILURE_KINDS,
};

enum item_kind {
    ITEM_FLAT,       /* `shape` at `offset` */
    ITEM_CAPTURED,   /* the one root of `capture` */
    ITEM_HELD,       /* the one root of `capture`, in the held record whose time is at `offset` */
    ITEM_USER_STACK, /* the registers at `offset`, then the address of the bytes in a chunk from that word */
};

/* One value in a record. */
struct item {
    enum item_kind kind;
    const char *name;
    uint32_t offset;
    uint32_t status; /* if not 0, the offset of a word that says why there is no value: an enum failure */
    uint32_t most_frames, into_function;
    struct shape shape;
    const struct capture *const *capture;
};

struct items {
    struct item *items;
    size_t count;
};

enum effect_kind {
    EFFECT_PRINTF,
    EFFECT_PRINT,
    EFFECT_TIME,
    EFFECT_JOIN, /* the first item says how many of the others count */
    EFFECT_PRINT_MAP,
    EFFECT_CLEAR,
    EFFECT_ZERO,
    EFFECT_EXIT,
    EFFECT_TALLY, /* into a map that is kept in user space: the bucket, the amount, and then the key */
    EFFECT_SAMPLE,
    /* A call that was kept once it had ended. The items are its entry's time, the held record's, its latency,
     * and then what it shows. With `shows` unset, the held record has its arguments. */
    EFFECT_WHOLE_CALL,
};

struct effect {
    enum effect_kind kind;
    struct items items;
    const char *format;
    struct map *map;
    uint64_t top, divisor;
    bool then_clears;
    bool shows;
    const struct capture *results; /* NULL if the call did not return */
    enum action_kind ending;
};

/* A key in the kernel's table is a word with the map's id and a bucket, and then the bytes of `key`. */
struct map {
    struct script_map public;
    struct shape key, value;
    bool in_user_space; /* its keys are stacks or deep values, which only user space can compare */
    bool is_transient;  /* it carries values from one event of a thread to another, so a gap empties it */
    bool is_counted;    /* the entry with bucket MAP_LENGTH_BUCKET and a key of zeros has its length */
    VEC(const struct probe *) feeders;

    /* For the compiler: */
    bool assigned;
    struct span *first_use;
    uint32_t buffer; /* where its keys are put together */
};

/* A latency's bucket has this bit if the call failed. */
#define LATENCY_ERROR_BUCKET 0x40000000U
#define MAP_LENGTH_BUCKET 0xffffffffU

enum {
    CARRIER_ID_BITS = 16
};

/* Minima and maxima are kept as the largest of unsigned numbers, so that a new entry can start at 0. */
static inline uint64_t extreme_mask(const struct script_map *map)
{
    return (map->is_signed ? UINT64_C(1) << 63 : 0) ^ (map->kind == MAP_MIN ? UINT64_MAX : 0);
}

/* An evaluation that can fail, with its counter. */
struct mishap {
    const char *position, *what;
    uint32_t counter;
};

struct timed_code {
    uint32_t pc, end_pc;
    uint64_t period; /* 0 for begin and end */
    bool at_end;
    const char *name;
};

struct question {
    struct types types; /* the script's own and the kernel's */
    struct kernel *kernel;
    VEC(struct map *) maps;
    VEC(struct mishap) mishaps;
    VEC(struct timed_code) timed;
    VEC(const struct probe *) carriers; /* by the id in the low bits of a stash's kind, from 1 */
    size_t probe_count;                 /* as bpftrace counts them */
    uint32_t exit_counter;              /* set by exit, in case its record is lost */
    bool names_addresses;               /* of processes: it has user stacks or symbols */
};

void question_init(struct question *question);
void question_free(struct question *question);
