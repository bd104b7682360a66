#include "vm/native.h"

#include "base/clock.h"
#include "base/memory.h"
#include "vm/machine.h"

#include <stdlib.h>
#include <sys/uio.h>

enum {
    PAGE = 4096
};

/* Marks whose keys hash alike are chained. */
struct mark {
    struct vm_mark_key key;
    uint64_t value;
    struct mark *next;
};

VM_INLINE struct vm_limits host_limits(const struct vm_host *host)
{
    return host->limits;
}

VM_INLINE const struct vm_instruction *host_fetch(struct vm_host *host, uint32_t pc)
{
    return pc < host->code_size ? &host->code[pc] : NULL;
}

VM_INLINE bool host_read(struct vm_host *host, void *to, uint64_t size, uint64_t most, uint64_t address)
{
    struct iovec local = {to, vm_clamp(size, most)}, remote = {(void *)address, local.iov_len};
    if (!local.iov_len || process_vm_readv(host->pid, &local, 1, &remote, 1, 0) == (ssize_t)local.iov_len)
        return true;
    memset(to, 0, local.iov_len);
    return false;
}

/* A page at a time, since the page after the string's end need not exist. */
VM_INLINE long host_read_string(struct vm_host *host, void *to, uint64_t size, uint64_t most,
                                uint64_t address)
{
    char *text = to;
    size = vm_clamp(size, most);
    for (uint64_t done = 0, step; done < size; done += step) {
        step = MIN(size - done, PAGE - (address + done) % PAGE);
        if (!host_read(host, text + done, step, step, address + done))
            return -1;
        const char *end = memchr(text + done, '\0', step);
        if (end)
            return end - text + 1;
    }
    if (size)
        text[size - 1] = '\0';
    return (long)size;
}

VM_INLINE uint64_t host_thread_pointer(struct vm_host *host)
{
    return host->thread_pointer;
}

VM_INLINE uint64_t host_thread(struct vm_host *host)
{
    return (uint64_t)host->pid << 32 | (uint32_t)host->tid;
}

static uint64_t hash_of(const struct vm_mark_key *key)
{
    return key->owner * UINT64_C(0x9e3779b97f4a7c15) + key->frame;
}

VM_INLINE bool host_take(struct vm_host *host, const struct vm_mark_key *key, uint64_t *value)
{
    struct mark *first = table_get(&host->marks, hash_of(key)), **link = &first;
    while (*link && memcmp(&(*link)->key, key, sizeof *key) != 0)
        link = &(*link)->next;
    struct mark *found = *link;
    if (!found)
        return false;
    *value = found->value;
    *link = found->next;
    if (first)
        table_put(&host->marks, hash_of(key), first);
    else
        table_remove(&host->marks, hash_of(key));
    free(found);
    return true;
}

VM_INLINE void host_mark(struct vm_host *host, const struct vm_mark_key *key, uint64_t value)
{
    uint64_t earlier;
    host_take(host, key, &earlier);
    struct mark *mark = allocate_zeroed(1, sizeof *mark);
    *mark = (struct mark){*key, value, table_get(&host->marks, hash_of(key))};
    table_put(&host->marks, hash_of(key), mark);
}

VM_INLINE bool host_stamp(struct vm_host *host, struct vm_record *record)
{
    record->time = monotonic_now();
    record->pid = (uint32_t)host->pid;
    record->tid = (uint32_t)host->tid;
    return true;
}

VM_INLINE bool host_send(struct vm_host *host, void *record, uint32_t size)
{
    return host->send(host->context, record, vm_clamp(size, host->limits.record));
}

VM_INLINE uint64_t host_lost(struct vm_host *host)
{
    return host->lost;
}

VM_INLINE void host_count_loss(struct vm_host *host)
{
    host->lost++;
}

void vm_native_run(struct vm_host *host, uint32_t pc, const uint64_t *registers)
{
    if (!host->vm)
        host->vm = allocate_zeroed(1, VM_BYTES(host->limits));
    memcpy(host->vm->registers, registers, REG_COUNT * sizeof *registers);
    vm_start(host->vm, pc);
    for (uint32_t round = 0; round < VM_STEP_LIMIT / VM_ROUND && vm_round(host->vm, host, round); round++)
        continue;
}

void vm_native_free(struct vm_host *host)
{
    size_t cursor = 0;
    for (struct mark *mark; (mark = table_next(&host->marks, &cursor));) {
        for (struct mark *next; mark; mark = next) {
            next = mark->next;
            free(mark);
        }
    }
    table_free(&host->marks);
    free(host->vm);
    host->vm = NULL;
}
