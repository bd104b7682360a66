/* The running kernel's BTF as `struct type`. The BTF is loaded by the first question that needs it. */
#pragma once

#include "binary/type.h"

struct btf_types {
    struct types *types;
    struct btf *btf;
    bool tried;
    struct table read;      /* BTF id -> type */
    struct table functions; /* hash of a name -> BTF id, once enough have been looked up to pay for it */
    unsigned function_searches;
};

/* Takes over the `read_target` of `types`. What is added to `types`, names included, outlives `source`. */
void btf_types_init(struct btf_types *source, struct types *types);
void btf_types_free(struct btf_types *source);
/* NULL if the kernel has no BTF. */
const struct btf *btf_types_load(struct btf_types *source);

/* What cannot be read is an opaque type. */
struct type *btf_types_read(struct btf_types *source, uint32_t id);
/* "struct file", "pid_t". NULL if there is none. */
struct type *btf_types_find(struct btf_types *source, const char *name);
/* A pointer to a type whose name is not looked up until the pointer is followed. */
struct type *btf_types_pointer_to(struct btf_types *source, const char *name);
bool btf_types_enumerator(struct btf_types *source, const char *name, uint64_t *value);

/* The id of a function, or 0. */
uint32_t btf_types_function(struct btf_types *source, const char *name);
/* The parameters of a function, or of a typedef of a pointer to one, but for the first `skipped`: a struct in
 * which each starts a word. One without a name is called argN. */
struct type *btf_types_parameters(struct btf_types *source, uint32_t id, size_t skipped);
/* NULL for void. */
struct type *btf_types_result(struct btf_types *source, uint32_t id);
