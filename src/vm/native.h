/* The machine, run by glim itself on a process that it reads from outside. */
#pragma once

#include "vm/state.h"
#include "vm/store.h"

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
    struct vm_store maps, stash, marks, counters;
    uint64_t lost;
};

/* `registers` are the target's, REG_COUNT of them. VM_SINCE is 1, and the kernel's memory cannot be read. */
void vm_native_run(struct vm_host *host, uint32_t pc, const uint64_t *registers);
uint64_t vm_native_counter(const struct vm_host *host, uint32_t counter);
void vm_native_free(struct vm_host *host);
