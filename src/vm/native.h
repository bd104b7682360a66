/* The machine, run by glim itself on a process that it reads from outside. */
#pragma once

#include "base/table.h"
#include "vm/state.h"

#include <sys/types.h>

struct vm_host {
    /* Set by the caller: */
    const struct vm_instruction *code;
    size_t code_size;
    struct vm_limits limits;
    pid_t pid, tid;
    uint64_t thread_pointer;
    /* Returns false if the record is lost. */
    bool (*send)(void *context, const uint8_t *record, size_t size);
    void *context;

    struct vm *vm;
    struct table marks;
    uint64_t lost;
};

/* `registers` are the target's, REG_COUNT of them. */
void vm_native_run(struct vm_host *host, uint32_t pc, const uint64_t *registers);
void vm_native_free(struct vm_host *host);
