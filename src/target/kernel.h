/* What the running kernel offers to probe, and its types and symbols. Each part is read when first needed. */
#pragma once

#include "binary/type.h"

enum kernel_probe {
    KERNEL_TRACEPOINT,
    KERNEL_RAW_TRACEPOINT,
    KERNEL_KPROBE,
    KERNEL_KRETPROBE,
    KERNEL_FENTRY,
    KERNEL_FEXIT,
    KERNEL_PROFILE,
    KERNEL_SOFTWARE,
};

struct kernel_point {
    enum kernel_probe kind;      /* how it is to be attached */
    const char *category, *name; /* only a tracepoint has a category */
    uint64_t id;     /* a tracepoint's id, a function's BTF id, or a software event's perf config */
    uint64_t period; /* profile: nanoseconds. software: events. */
    /* A struct. For a tracepoint it lies at the program's context; a __data_loc field has `is_data_location`,
     * and is the 32-bit word that locates a string. Otherwise its members are the parameters, each in a word
     * of its own, at 8 times its position. NULL if not known. */
    struct type *arguments;
    struct type *result; /* NULL if void or not known */
};

struct kernel_points {
    VEC_FIELDS(struct kernel_point);
};

struct kernel;

/* The kernel's types are added to `types`, whose pointers' targets it reads on request from then on. */
struct kernel *kernel_open(struct types *types);
void kernel_close(struct kernel *kernel);

/* Adds the points that match; the category and name may be globs, and the category may be NULL. A function
 * gets whichever of kprobe and fentry this kernel offers, preferring `kind`, and preferring kprobes for a
 * glob unless `kind` is KERNEL_FEXIT. If there are none, the error says why, with the nearest names. Without
 * `typed`, which is quicker, `arguments` and `result` may be left out. Not for KERNEL_PROFILE. A software
 * event gets its default period. */
bool kernel_find(struct kernel *kernel, enum kernel_probe kind, const char *category, const char *name,
                 bool typed, struct kernel_points *out, struct error *error);
/* "struct file", "pid_t". NULL if there is none. Pointers are TYPE_POINTER, to characters too, or
 * TYPE_ADDRESS. */
struct type *kernel_type(struct kernel *kernel, const char *name);
/* An enumerator from BTF, or one of the common macros that scripts take from kernel headers: TASK_RUNNING,
 * AF_INET. */
bool kernel_constant(struct kernel *kernel, const char *name, uint64_t *value);
bool kernel_address(struct kernel *kernel, const char *symbol, uint64_t *address);
/* The symbol that includes this address, or NULL. */
const char *kernel_symbol(struct kernel *kernel, uint64_t address, uint64_t *offset);
