/* The one BPF program. At each hit it runs the bytecode that the probe's cookie points to.
 *
 * It may sleep, so that it can read pages that the target has not touched yet, and it may be preempted. So
 * its scratch memory cannot belong to a CPU. Task storage is too small for a record, so each hit claims a
 * slot from a pool. */
#include <linux/bpf.h>

#include <bpf/bpf_core_read.h>
#include <bpf/bpf_helpers.h>

#include "engine/bpf/kernel.h"
#include "engine/bpf/shared.h"
#include "vm/machine.h"

char LICENSE[] SEC("license") = "Dual MIT/GPL";

const volatile struct bpf_settings settings;
struct bpf_status status;

struct slot {
    uint64_t busy;
    struct vm vm;
};

/* The loader sets the sizes. */
struct {
    __uint(type, BPF_MAP_TYPE_ARRAY);
    __uint(key_size, sizeof(uint32_t));
    __uint(value_size, sizeof(struct slot));
} slots SEC(".maps");

struct {
    __uint(type, BPF_MAP_TYPE_ARRAY);
    __uint(key_size, sizeof(uint32_t));
    __uint(value_size, sizeof(struct vm_instruction));
    __uint(map_flags, BPF_F_MMAPABLE);
} code SEC(".maps");

/* Marks of calls that never end must not fill it up. */
struct {
    __uint(type, BPF_MAP_TYPE_LRU_HASH);
    __uint(key_size, sizeof(struct vm_mark_key));
    __uint(value_size, sizeof(uint64_t));
} marks SEC(".maps");

struct {
    __uint(type, BPF_MAP_TYPE_RINGBUF);
} ring SEC(".maps");

struct vm_host {
    struct slot *slot;
};

VM_INLINE struct vm_limits host_limits(const struct vm_host *host)
{
    return (struct vm_limits){settings.limits.record, settings.limits.read, settings.limits.depth};
}

VM_INLINE const struct vm_instruction *host_fetch(struct vm_host *host, uint32_t pc)
{
    return bpf_map_lookup_elem(&code, &pc);
}

/* The helpers as libbpf declares them take a 32-bit size, and Linux 6.1 forgets a bound when a register is
 * cut down to that. */
typedef long reader(void *to, uint64_t size, uint64_t address);
#define READ_WITH(helper, to, size, most, address) \
    ((reader *)BPF_FUNC_##helper)(to, vm_clamp(size, most), address)

/* The read that can wait for a page is the slower one where the kernel hardens copies, so it comes second. */
VM_INLINE bool host_read(struct vm_host *host, void *to, uint64_t size, uint64_t most, uint64_t address)
{
    return READ_WITH(probe_read_user, to, size, most, address) == 0 ||
           READ_WITH(copy_from_user, to, size, most, address) == 0;
}

/* No helper reads a string and waits for its pages, so a plain read brings them in first. */
VM_INLINE long host_read_string(struct vm_host *host, void *to, uint64_t size, uint64_t most,
                                uint64_t address)
{
    long copied = READ_WITH(probe_read_user_str, to, size, most, address);
    if (copied < 0) {
        READ_WITH(copy_from_user, to, size, most, address);
        copied = READ_WITH(probe_read_user_str, to, size, most, address);
    }
    return copied ? copied : 1; /* older kernels do not count the NUL of an empty string */
}

VM_INLINE uint64_t host_thread_pointer(struct vm_host *host)
{
    return bpf_get_current_task_btf()->thread.fsbase;
}

VM_INLINE uint64_t host_thread(struct vm_host *host)
{
    return bpf_get_current_pid_tgid();
}

VM_INLINE void host_mark(struct vm_host *host, const struct vm_mark_key *key, uint64_t value)
{
    bpf_map_update_elem(&marks, key, &value, BPF_ANY);
}

VM_INLINE bool host_take(struct vm_host *host, const struct vm_mark_key *key, uint64_t *value)
{
    const uint64_t *found = bpf_map_lookup_elem(&marks, key);
    if (!found)
        return false;
    *value = *found;
    return bpf_map_delete_elem(&marks, key) == 0;
}

VM_INLINE const struct upid *id_at_level(const struct pid *pid, uint32_t level)
{
    return (const void *)pid + bpf_core_field_offset(pid->numbers) +
           (uint64_t)level * bpf_core_type_size(struct upid);
}

static long find_pid_level(uint32_t level, void *unused)
{
    const struct task_struct *task = (const void *)bpf_get_current_task();
    const struct pid *pid = BPF_CORE_READ(task, thread_pid);
    if (level > BPF_CORE_READ(pid, level))
        return 1;
    const struct upid *id = id_at_level(pid, level);
    if (BPF_CORE_READ(id, ns, ns.inum) != settings.pid_namespace)
        return 0;
    status.pid_level = level;
    return 1;
}

VM_INLINE uint32_t id_in_our_namespace(const struct task_struct *task)
{
    const struct upid *id = id_at_level(BPF_CORE_READ(task, thread_pid), status.pid_level);
    return (uint32_t)BPF_CORE_READ(id, nr);
}

VM_INLINE bool host_stamp(struct vm_host *host, struct vm_record *record)
{
    if (!*(volatile uint32_t *)&status.recording)
        return false;
    record->time = bpf_ktime_get_ns();
    const struct task_struct *task = bpf_get_current_task_btf();
    record->pid = (uint32_t)task->tgid;
    record->tid = (uint32_t)task->pid;
    if (settings.pid_namespace) {
        record->pid = id_in_our_namespace(BPF_CORE_READ(task, group_leader));
        record->tid = id_in_our_namespace(task);
    }
    if (record->frame - task->sas_ss_sp < task->sas_ss_size)
        record->frame |= VM_FRAME_ON_SIGNAL_STACK;
    return true;
}

/* A wake-up costs ten times what a record does, so the reader gets one only when records pile up. */
VM_INLINE bool host_send(struct vm_host *host, void *record, uint32_t size)
{
    uint64_t waiting = bpf_ringbuf_query(&ring, BPF_RB_AVAIL_DATA);
    bool crosses = waiting < settings.watermark && waiting + size + BPF_RINGBUF_HDR_SZ >= settings.watermark;
    return bpf_ringbuf_output(&ring, record, vm_clamp(size, settings.limits.record),
                              crosses ? BPF_RB_FORCE_WAKEUP : BPF_RB_NO_WAKEUP) == 0;
}

VM_INLINE uint64_t host_lost(struct vm_host *host)
{
    return *(volatile uint64_t *)&status.lost;
}

VM_INLINE void host_count_loss(struct vm_host *host)
{
    __sync_fetch_and_add(&status.lost, 1);
}

VM_INLINE struct slot *claim(uint32_t index)
{
    struct slot *slot = bpf_map_lookup_elem(&slots, &index);
    return slot && __sync_val_compare_and_swap(&slot->busy, 0, 1) == 0 ? slot : NULL;
}

static long claim_any(uint32_t attempt, uint32_t *index)
{
    if (claim(attempt)) {
        *index = attempt;
        return 1;
    }
    return 0;
}

static long step(uint32_t number, struct vm_host *host)
{
    return !vm_round(&host->slot->vm, host, number);
}

SEC("uprobe.s")
int run(const uint64_t *registers)
{
    struct vm_host host = {.slot = claim(bpf_get_smp_processor_id())};
    if (!host.slot) {
        uint32_t index = UINT32_MAX;
        bpf_loop(settings.slots, claim_any, &index, 0);
        host.slot = bpf_map_lookup_elem(&slots, &index);
    }
    if (!host.slot) {
        if (status.recording)
            host_count_loss(&host);
        return 0;
    }
    if (settings.pid_namespace && !status.pid_level)
        bpf_loop(PID_NAMESPACE_DEPTH, find_pid_level, NULL, 0);

    struct vm *vm = &host.slot->vm;
#pragma unroll
    for (int i = 0; i < REG_COUNT; i++)
        vm->registers[i] = ((const volatile uint64_t *)registers)[i];
    vm_start(vm, (uint32_t)bpf_get_attach_cookie((void *)registers));
    bpf_loop(VM_STEP_LIMIT / VM_ROUND, step, &host, 0);
    *(volatile uint64_t *)&host.slot->busy = 0;
    return 0;
}
