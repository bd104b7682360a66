/* Everything that is worked out before a probe is placed: where the probes go, the bytecode that each runs,
 * and what the records that come back mean. */
#pragma once

#include "lang/module.h"
#include "plan/assembler.h"
#include "syscall/request.h"
#include "target/kernel.h"

struct capture_limits {
    uint32_t depth, string, items;
};

#define DEFAULT_CAPTURE_LIMITS ((struct capture_limits){.depth = 3, .string = 256, .items = 16})

enum {
    MOST_DEPTH = 16,
    MOST_STRING = 256 * 1024,
    MOST_ITEMS = 4096
};

/* Bytes of a root that hold no value: always or, if there is a `status` byte, when the record has it set. */
struct hole {
    uint32_t offset, size, status;
    enum absence absence;
};

/* One argument or result in a record. Offsets are from the record's start. */
struct root {
    const char *name;
    struct type *type;
    uint32_t offset;
    enum absence absence; /* of the whole */
    bool by_address;      /* the record holds its address, and a chunk its bytes */
    bool generic, speculative;
    const struct hole *holes;
    size_t hole_count;
};

struct capture {
    bool described;
    struct root *roots;
    size_t count;
};

/* A name that the user asked for. Clones and generic instances share one. */
struct probe {
    const char *name;
    uint32_t index;
    uint32_t group;
    uint32_t counter; /* counts its hits, where not every hit makes a record; otherwise 0 */
};

/* Probes are switched on and off in groups. Group 0 is never switched off. */
enum {
    GROUP_LIMIT = 64
};

enum map_kind {
    MAP_VALUE,
    MAP_COUNT,
    MAP_SUM,
    MAP_MIN,
    MAP_MAX,
    MAP_AVG,
    MAP_STATS,
    MAP_HIST,
    MAP_LHIST,
    MAP_LATENCY, /* of `trace --hist`: nanoseconds, keyed by the function's name and then by the value of --by
                  */
};

struct script_map {
    const char *name; /* with its @ */
    uint32_t id;
    enum map_kind kind;
    bool is_signed;
    bool is_assigned;        /* MAP_VALUE: and not only added to, as with ++ */
    bool is_irregular;       /* its buckets follow no rule, as when unlike runs were merged */
    uint32_t bits;           /* MAP_HIST and MAP_LATENCY: each power of two is split into 2^bits buckets */
    int64_t low, high, step; /* MAP_LHIST */
    const char *by;          /* MAP_LATENCY: the text of --by, or NULL */
};

/* One compiled function under a probe. */
struct callee {
    struct probe *probe;
    const struct function *function;
    bool returns_traced;
    bool is_span;                   /* it starts a span, which the probe is named for */
    bool follows;                   /* it is traced only because a traced function calls it */
    bool reenters;                  /* by way of the functions that it jumps to */
    const struct function **bodies; /* where its calls can end: itself, and what it jumps to */
    size_t body_count;
};

struct ending {
    const struct callee *callee;
    const struct capture *results;
};

enum action_kind {
    ACTION_CALL,
    ACTION_RETURN,    /* ends the calls in the record's frame that are among the `endings` */
    ACTION_TAIL_CALL, /* the same, without results */
    ACTION_PANIC,     /* ends every call below the record's frame */
    ACTION_UNWIND,
    ACTION_HELD, /* `arguments` captured at an entry, and sent later, just before an effect that shows them */
    ACTION_EFFECT,
};

/* The frame of a record that ends every call of its owner. */
#define FRAME_ABOVE_ALL INT64_MAX

/* What one kind of record means. */
struct action {
    enum action_kind kind;
    const struct plan_module *module;
    uint32_t fixed_size; /* of its records, up to the first chunk */
    const struct callee *callee;
    const struct capture *arguments;
    const struct ending *endings;
    size_t ending_count;
    uint32_t stack;              /* if not 0, the offset of a call stack: see stack.h */
    const struct effect *effect; /* also in a call that shows expressions instead of arguments */
};

struct site {
    uint64_t address, file_offset;
    uint64_t semaphore; /* the link address of a 16-bit counter to raise while the probe is in place, or 0 */
    uint32_t pc, end_pc, group;
    bool on_return; /* runs when the function that starts here returns */
    unsigned cost;  /* estimated nanoseconds for a hit */
    enum probing probing;
    const char *purpose, *reason; /* the reason may be NULL */
    const struct function *function;
};

/* The machine starts with a function's or raw tracepoint's arguments in C's argument registers and a
 * function's result in the first result register. A kprobe or a sample has all the registers. */
struct kernel_site {
    struct kernel_point point;
    uint32_t pc, end_pc, group;
};

struct plan_module {
    struct module *module; /* NULL for the one that stands for code outside any file */
    VEC(struct site) sites;
    uint32_t batch;
    struct routines *routines; /* while its code is being written */
    struct table stored_as;    /* id of a large type -> its shortened form; id of a map -> its entry */
    bool switches_stacks;
};

/* Files that appear while a plan runs are added to it in batches. Each batch has scratch memory and a stash
 * of its own. All share the counters and the table of maps, whose sizes of key and value never change once
 * they are not 0. Kernel sites and timed code are in the first. */
struct batch {
    struct vm_limits limits;
    uint32_t pc, end_pc;
};

struct plan {
    struct capture_limits limits;
    struct vm_limits machine_limits; /* of the latest batch */
    VEC(struct batch) batches;
    bool waits;     /* some probe is in no file yet */
    bool regrouped; /* the latest batch joined groups, so earlier sites may have moved to another */
    bool shows_stacks;
    const struct syscall_request *syscalls; /* NULL unless they are traced */
    const struct probe *syscall_probe;      /* stands for them all */
    uint32_t follow_levels;
    struct arena arena;
    struct code code;
    VEC(struct action) actions;
    VEC(struct probe *) probes;
    VEC(struct plan_module *) modules;
    VEC(struct kernel_site) kernel_sites;
    bool grouped; /* probes get groups of their own; if not, all are in group 0 */
    uint8_t joined_to[GROUP_LIMIT];
    uint32_t group_count, counter_count;
    uint32_t keyless_maps;     /* how many maps there are, if none has keys; otherwise 0 */
    bool runs_scripts;         /* uses the instructions from VM_DIVIDE on */
    bool runs_directly;        /* has code that is run on request, with no probe */
    VEC(const char *) notices; /* what will not be traced as asked, and why */
    struct table probes_by_name;
    uint32_t mark_kinds;
};

void plan_init(struct plan *plan, struct capture_limits limits);
void plan_free(struct plan *plan);
/* The module must outlive the plan. */
struct plan_module *plan_add_module(struct plan *plan, struct module *module);
struct probe *plan_probe(struct plan *plan, const char *name);
/* Makes one group of two, of which either may be 0 for none, and returns it. */
uint32_t plan_join_groups(struct plan *plan, uint32_t a, uint32_t b);
/* Takes away what a failed batch added. `before` is a copy from then, of which no pointer is used. */
void plan_roll_back(struct plan *plan, const struct plan *before);
/* Gives every site and probe its final group. Call it once all are added. */
void plan_settle_groups(struct plan *plan);

/* Estimated nanoseconds for running each of these instructions once. */
unsigned plan_code_cost(const struct plan *plan, uint32_t start, uint32_t end);

/* The bytes that a record may have. */
static inline uint32_t plan_record_room(const struct plan *plan)
{
    return plan->machine_limits.record - plan->machine_limits.scratch;
}

uint32_t plan_add_action(struct plan *plan, struct action action);

/* Values up to this size are read whole. Larger ones are read without the parts that the limits would cut. */
enum {
    READ_WHOLE_UP_TO = 2048
};

/* The layout in which a record holds a value of this type that it fetched. */
static inline struct type *plan_stored_type(const struct plan_module *module, struct type *type)
{
    struct type *stored = type->size > READ_WHOLE_UP_TO ? table_get(&module->stored_as, type->id) : NULL;
    return stored ? stored : type;
}
