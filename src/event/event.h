/* What happened in a target. An event and its values last only until the next one. */
#pragma once

#include "base/vec.h"
#include "event/value.h"
#include "syscall/describe.h"

enum event_kind {
    EVENT_CALL,
    EVENT_RETURN,
    EVENT_LINE, /* of `function`, at `file` and `line`; `values` are its variables */
    EVENT_USDT, /* the probe `function`; `values` are its operands */
    EVENT_LOST,
    EVENT_THROTTLE, /* the budget switched the probe `function` on or off: `armed` */
    EVENT_SAMPLE,   /* `values`, named by their expressions; with a thread only if `pid` is set */
    EVENT_PRINTF,   /* `format` applied to `values` */
    EVENT_PRINT,    /* print of the one value */
    EVENT_TIME,     /* time: `format` is the finished text */
    EVENT_JOIN,     /* join: `values` are the strings, and `format` the separator */
    EVENT_MAP,      /* `answer` */
    EVENT_STACK,    /* of a profile: `stack` had `weight` */
    EVENT_COUNTERS, /* what `run` of a benchmark cost: `values`, by name */
    /* These have `syscall`. */
    EVENT_SYSCALL,
    EVENT_SYSCALL_PENDING,
    EVENT_SIGNAL,
    EVENT_EXIT,
    EVENT_SOURCE,       /* another has joined a merged run; `saved` is its start */
    EVENT_OTHER,        /* a saved record of a kind that is no event */
    EVENT_SOURCE_ENDED, /* in a replay: there will be no more from `source_index`. No record stands for it. */
};

/* The source of what was added up over all of them. */
#define ALL_SOURCES "*"

enum call_exit {
    EXIT_RETURNED,
    EXIT_PANIC,
    EXIT_UNWOUND,
    EXIT_TAIL_CALL,
};

struct call_frame {
    const char *function; /* without a symbol, the file and an offset in it */
    const char *file;     /* may be NULL */
    int line;
    bool inlined; /* into the next frame */
    bool in_kernel;
};

struct call_stack {
    VEC(struct call_frame) frames; /* innermost first */
    bool cut;
};

/* What a profile charges to a stack. Time on a CPU is measured in samples, and time off it in nanoseconds. */
struct weight {
    uint64_t amount;
    uint64_t period; /* the nanoseconds that each sample stands for; 0 off the CPU */
};

struct syscall_event {
    struct syscall call;             /* for a signal or an exit, the entry is its record */
    struct description *description; /* NULL where calls are only counted */
    bool was_pending;                /* and shown as that */
    bool is_timed;                   /* both its entry and its exit were seen */
};

struct event {
    enum event_kind kind;
    enum call_exit exit;
    uint64_t time; /* on the monotonic clock */

    uint32_t pid, tid;
    uint64_t goid;
    uint64_t strand; /* the same for all events of one goroutine or thread, and never 0 */
    uint64_t id;     /* of the call */
    const char *function;
    uint32_t probe, depth;
    const struct value *values; /* arguments or results */
    uint64_t duration;

    const char *file;
    int line;
    const struct call_stack *stack; /* or NULL */
    const char *format;
    const struct answer *answer;
    const struct syscall_event *syscall;
    uint64_t lost;
    const char *reason;
    struct weight weight;
    const char *comm; /* the thread's name, in a profile; may be NULL */
    uint32_t run;     /* of a benchmark, from 1, for its samples and counters; otherwise 0 */

    /* Of an event that was read from a saved run. */
    const struct value *saved; /* its whole record, a struct. A system call then has this and no `syscall`. */
    const char *source;        /* NULL unless several runs are merged */
    uint32_t source_index;

    bool has_goid, is_go;
    bool described;  /* there is debug data, so `values` is the whole list */
    bool may_return; /* a call whose return is traced */
    bool shows;      /* `values` are named by the expressions of --show, and are not the arguments */
    bool has_failed; /* a return, by the rule of --errors */
    bool inlined;
    bool armed;
    bool at_exit; /* a map that is printed because the run ends */
};

/* Whether it counts as a hit of its probe. */
static inline bool event_is_hit(const struct event *event)
{
    return event->kind == EVENT_CALL || event->kind == EVENT_LINE || event->kind == EVENT_USDT;
}

static inline bool event_is_of_kernel(const struct event *event)
{
    return event->kind >= EVENT_SYSCALL && event->kind <= EVENT_EXIT;
}

/* As in saved runs. */
static inline const char *event_kind_name(enum event_kind kind)
{
    static const char *const names[] = {
        [EVENT_CALL] = "call",       [EVENT_RETURN] = "return",
        [EVENT_LOST] = "lost",       [EVENT_THROTTLE] = "throttle",
        [EVENT_SAMPLE] = "sample",   [EVENT_PRINTF] = "print",
        [EVENT_PRINT] = "print",     [EVENT_TIME] = "print",
        [EVENT_JOIN] = "print",      [EVENT_MAP] = "map",
        [EVENT_LINE] = "line",       [EVENT_USDT] = "usdt",
        [EVENT_SYSCALL] = "syscall", [EVENT_SYSCALL_PENDING] = "syscall_pending",
        [EVENT_SIGNAL] = "signal",   [EVENT_EXIT] = "exit",
        [EVENT_STACK] = "stack",     [EVENT_COUNTERS] = "counters",
        [EVENT_SOURCE] = "source",
    };
    return names[kind];
}

static inline const char *call_exit_name(enum call_exit exit)
{
    return exit == EXIT_PANIC ? "panic" : exit == EXIT_UNWOUND ? "unwound" : "tail_call";
}

struct event_sink {
    void (*deliver)(void *context, const struct event *event);
    void *context;
};
