/* Captures the target's system calls, signals and exits, on raw tracepoints.
 *
 * The entry and the exit of a call are two records, which user space pairs. So the usual call needs no state
 * here. */
#include "engine/bpf/syscalls/sending.bpf.h"
#include "engine/bpf/syscalls/switchboard.bpf.h"

#include <asm/errno.h>

char LICENSE[] SEC("license") = "Dual MIT/GPL";

enum {
    FOR_ENTRY,
    FOR_EXIT,
    FOR_EXEC
};

enum {
    EXECVE = 59,
    EXECVE_I386 = 11,
    KILL_SIGNAL = 9,
    FIRST_RESTART = 512, /* of the kernel's own error numbers */
    LAST_RESTART = 516,
    FROM_KERNEL = 0x80, /* as si_code */
    COMMAND_LINE_BYTES = 2048,
};

ALWAYS_INLINE void stamp(struct syscall_record *record, uint8_t kind, uint32_t pid,
                         const struct task_struct *task)
{
    record->time = bpf_ktime_get_ns();
    record->pid = pid;
    record->tid = settings.pid_namespace ? id_in_our_namespace(task) : (uint32_t)task->pid;
    record->kind = kind;
}

/* The flag is set for the length of a call, so it also tells `int $0x80` in a 64-bit process. */
ALWAYS_INLINE uint8_t abi_of(const struct task_struct *task)
{
    return calling(task)->thread_info.status & TS_COMPAT ? ABI_I386 : ABI_X86_64;
}

ALWAYS_INLINE uint32_t execve_of(uint32_t abi)
{
    return abi == ABI_I386 ? EXECVE_I386 : EXECVE;
}

ALWAYS_INLINE const struct syscall_recipe *recipe_of(uint8_t abi, uint32_t number)
{
    const uint32_t index = abi * SYSCALL_NUMBERS + (number < SYSCALL_NUMBERS ? number : SYSCALL_NUMBERS - 1);
    const struct syscall_recipe *recipe = bpf_map_lookup_elem(&recipes, &index);
    return recipe && recipe->selected ? recipe : NULL;
}

/* Each load stands alone: the verifier refuses a field that is chosen by arithmetic. */
#define LOAD(field) (*(const volatile uint64_t *)&registers->field)

ALWAYS_INLINE void copy_arguments(struct syscall_record *record, const struct pt_regs *registers)
{
    uint64_t *arguments = record->arguments;
    if (record->abi == ABI_I386) {
        arguments[0] = (uint32_t)LOAD(bx);
        arguments[1] = (uint32_t)LOAD(cx);
        arguments[2] = (uint32_t)LOAD(dx);
        arguments[3] = (uint32_t)LOAD(si);
        arguments[4] = (uint32_t)LOAD(di);
        arguments[5] = (uint32_t)LOAD(bp);
        return;
    }
    arguments[0] = LOAD(di);
    arguments[1] = LOAD(si);
    arguments[2] = LOAD(dx);
    arguments[3] = LOAD(r10);
    arguments[4] = LOAD(r8);
    arguments[5] = LOAD(r9);
}

ALWAYS_INLINE struct capturer *begin_capture(uint32_t user, const struct syscall_record *record)
{
    const uint32_t index = bpf_get_smp_processor_id() * SCRATCH_USERS + user;
    struct capturer *self = bpf_map_lookup_elem(&scratch, &index);
    if (!self)
        return NULL;
    self->options = (struct capture_options){settings.options.string, settings.options.path,
                                             settings.options.stack, settings.options.record};
    self->record = *record;
    capture_begin(self);
    return self;
}

ALWAYS_INLINE void charge(uint64_t calls, uint64_t reads)
{
    struct tap_tally *tally = settings.rings ? NULL : bpf_map_lookup_elem(&tallies, &(uint32_t){0});
    if (tally) {
        tally->calls += calls;
        tally->reads += reads;
    }
}

ALWAYS_INLINE void leave_mark(struct task_struct *task, uint32_t kind, const struct syscall_record *record)
{
    struct mark *mark = bpf_task_storage_get(&marks, task, NULL, BPF_LOCAL_STORAGE_GET_F_CREATE);
    if (!mark)
        return;
    if (!mark->kind)
        __sync_fetch_and_add(&status.marked, 1);
    *mark = (struct mark){kind,
                          record->number,
                          record->abi,
                          {record->arguments[0], record->arguments[1], record->arguments[2]}};
}

ALWAYS_INLINE struct mark *find_mark(struct task_struct *task)
{
    return status.marked ? bpf_task_storage_get(&marks, task, NULL, 0) : NULL;
}

ALWAYS_INLINE uint32_t take_mark(struct task_struct *task)
{
    struct mark *mark = find_mark(task);
    const uint32_t kind = mark ? mark->kind : MARK_NONE;
    if (mark && kind) {
        mark->kind = MARK_NONE;
        __sync_fetch_and_add(&status.marked, -1);
    }
    return kind;
}

ALWAYS_INLINE uint64_t running_goroutine(const struct task_struct *task)
{
    const uint64_t inode = status.knows_go ? task->mm->exe_file->f_inode->i_ino : 0;
    const struct goroutine_layout *layout = inode ? bpf_map_lookup_elem(&go_layouts, &inode) : NULL;
    return layout ? goroutine_id(layout, 0, task->thread.fsbase) : NO_GOROUTINE;
}

SEC("raw_tp/sys_enter")
int on_entry(struct bpf_raw_tracepoint_args *context)
{
    struct task_struct *task = bpf_get_current_task_btf();
    const uint32_t pid = member_pid(task);
    if (!pid)
        return 0;
    struct syscall_record record = {.number = (uint32_t)context->args[1], .abi = abi_of(task)};
    if (pid == status.held && record.number == EXECVE)
        status.held = 0;
    const struct syscall_recipe *recipe =
        status.on && pid != status.held ? recipe_of(record.abi, record.number) : NULL;
    if (!recipe)
        return 0;
    const struct pt_regs *registers = (void *)bpf_task_pt_regs(task);
    copy_arguments(&record, registers);
    record.value = running_goroutine(task);
    stamp(&record, RECORD_ENTER, pid, task);
    struct capturer *self =
        recipe->entry[0].kind || settings.options.stack ? begin_capture(FOR_ENTRY, &record) : NULL;
    if (self)
        capture_by(self, recipe->entry, false);
    if (self && settings.options.stack)
        capture_stack(self, registers);
    charge(1, self ? 1 + self->size / CAPTURE_PAGE : 0);
    if (!(self ? send(&self->record, self->size, true, NULL) : send(&record, sizeof record, false, NULL))) {
        count_loss();
        leave_mark(task, MARK_SKIP, &record);
    } else if (self && self->missed) {
        leave_mark(task, MARK_READ_AGAIN, &record);
    }
    return 0;
}

/* An exit that is lost is counted by the reader, which sees an entry without it. */
SEC("raw_tp/sys_exit")
int on_exit(struct bpf_raw_tracepoint_args *context)
{
    struct task_struct *task = bpf_get_current_task_btf();
    const uint32_t pid = member_pid(task), mark = pid ? take_mark(task) : MARK_NONE;
    if (!pid || mark == MARK_SKIP || !status.on || pid == status.held)
        return 0;
    const struct pt_regs *registers = (void *)bpf_task_pt_regs(task);
    struct syscall_record record = {
        .number = (uint32_t)registers->orig_ax, .abi = abi_of(task), .value = context->args[1]};
    if (record.abi == ABI_I386)
        record.value = (uint32_t)record.value >= (uint32_t)-4095 ? (uint64_t)(int32_t)record.value
                                                                 : (uint32_t)record.value;
    /* A call that the death of its process interrupts never returns. */
    if ((record.value == (uint64_t)-EINTR || record.value + LAST_RESTART <= LAST_RESTART - FIRST_RESTART) &&
        calling(task)->signal->flags & SIGNAL_GROUP_EXIT)
        return 0;
    const struct syscall_recipe *recipe = recipe_of(record.abi, record.number);
    /* sigreturn wipes its own number, and every exec that succeeds takes that of execve. */
    if (!recipe && record.number != UINT32_MAX && record.number != execve_of(record.abi))
        return 0;
    stamp(&record, RECORD_EXIT, pid, task);
    /* A call that seccomp refuses has no entry, so its exit has to say it all. */
    const bool reads_again =
        mark == MARK_READ_AGAIN || record.value == (uint64_t)-EPERM || record.value == (uint64_t)-ENOSYS;
    if (!recipe || (!recipe->exit[0].kind && !reads_again)) {
        send(&record, SHORT_RECORD, false, NULL);
        return 0;
    }
    copy_arguments(&record, registers);
    struct capturer *self = begin_capture(FOR_EXIT, &record);
    if (!self)
        return 0;
    capture_by(self, recipe->exit, record.value >= (uint64_t)-4095);
    if (reads_again)
        capture_by(self, recipe->entry, false);
    charge(0, 1);
    send(&self->record, self->size, true, NULL);
    return 0;
}

/* Each new process passes here, so a pid that is used again starts afresh. */
SEC("raw_tp/sched_process_fork")
int on_fork(struct bpf_raw_tracepoint_args *context)
{
    const struct task_struct *child = (void *)context->args[1];
    const bool is_member = member_pid(bpf_get_current_task_btf()) != 0;
    if (BPF_CORE_READ(child, group_leader) == child)
        set_bit(tid_of_other(child), is_member && (settings.admits_descendants || settings.admits_program));
    return 0;
}

/* The old memory is gone, but the kernel has kept the path, and has put the arguments on the new stack. */
ALWAYS_INLINE void capture_command(struct capturer *self, const struct mark *mark,
                                   const struct linux_binprm *program)
{
    const struct mm_struct___arguments *memory = (void *)bpf_get_current_task_btf()->mm;
    const char *path = BPF_CORE_READ(program, filename);
    const long length = READ_WITH(probe_read_kernel_str, capture_next_chunk(self) + 1, capture_room(self),
                                  CAPTURE_PAGE, path);
    if (mark->number != execve_of(mark->abi) || length <= 0)
        return;
    capture_keep(self, CHUNK_MEMORY, mark->arguments[0], (uint64_t)length);
    const uint64_t size =
        clamp_to(clamp_to(memory->arg_end - memory->arg_start, COMMAND_LINE_BYTES), capture_room(self));
    /* An interpreter gets other arguments than were given. */
    if (size && path == BPF_CORE_READ(program, interp) &&
        capture_read(self, capture_next_chunk(self) + 1, size, memory->arg_start))
        capture_keep(self, CHUNK_COMMAND_LINE, mark->arguments[1], size);
}

/* So that the recorder can note what a container runs while it lives. */
ALWAYS_INLINE void tell_of_exec(uint32_t pid, const struct task_struct *task)
{
    struct flight_ring *ring = ring_for(pid, NULL);
    if (!ring || !ring->owner)
        return;
    if (is_init(task))
        ring->init_execs++;
    else if (ring->execs < FLIGHT_EXECS_TOLD)
        ring->execs++;
    else
        return;
    wake_recorder();
}

SEC("raw_tp/sched_process_exec")
int on_exec(struct bpf_raw_tracepoint_args *context)
{
    struct task_struct *task = bpf_get_current_task_btf();
    const struct inode *inode = task->mm->exe_file->f_inode;
    const uint32_t pid = member_pid(task);
    const bool stays = !settings.admits_program || (inode->i_ino == status.program_inode &&
                                                    (uint64_t)inode->i_size == status.program_size);
    if (settings.admits_program)
        set_bit(pid_of(task), stays);
    if (!pid || !status.on)
        return 0;
    if (settings.ring_owner == RINGS_BY_CONTAINER)
        tell_of_exec(pid, task);
    struct syscall_record record = {.abi = ABI_X86_64, .number = EXECVE};
    stamp(&record, RECORD_RENAME, pid, task);
    if ((int)context->args[1] != task->pid)
        send(&record, SHORT_RECORD, false, NULL);
    const struct mark *mark = find_mark(task);
    const bool was_missed = mark && mark->kind == MARK_READ_AGAIN;
    record.kind = RECORD_EXIT;
    struct capturer *self = was_missed || !stays ? begin_capture(FOR_EXEC, &record) : NULL;
    if (!self)
        return 0;
    if (was_missed)
        capture_command(self, mark, (void *)context->args[2]);
    send(&self->record, self->size, true, NULL);
    if (stays)
        leave_mark(task, MARK_SKIP, &record);
    else
        take_mark(task);
    return 0;
}

SEC("raw_tp/sched_process_exit")
int on_death(struct bpf_raw_tracepoint_args *context)
{
    struct task_struct *task = bpf_get_current_task_btf();
    const struct signal_struct *group = calling(task)->signal;
    const uint32_t pid = member_pid(task);
    take_mark(task);
    if (!pid || pid == status.held)
        return 0;
    struct syscall_record record = {
        .number = (group->live.counter ? 0 : DEATH_OF_PROCESS) | (group->oom_mm ? DEATH_BY_OOM : 0),
        .value =
            (uint32_t)(group->flags & SIGNAL_GROUP_EXIT ? group->group_exit_code : calling(task)->exit_code)};
    if (settings.ring_owner == RINGS_BY_CONTAINER && is_init(task))
        record.number |= DEATH_OF_INIT;
    stamp(&record, RECORD_DEATH, pid, task);
    if (!send(&record, SHORT_RECORD, false, NULL))
        count_loss();
    if (settings.rings && record.value && record.number & DEATH_OF_PROCESS) {
        const struct flight_ring *ring = ring_for(pid, NULL);
        record.arguments[0] = ring ? ring->owner : 0;
        if (!write_to_stream(&record, sizeof record, false))
            count_loss();
    }
    return 0;
}

SEC("raw_tp/cgroup_rmdir")
int on_removal(struct bpf_raw_tracepoint_args *context)
{
    const uint64_t id = id_of((const struct cgroup *)context->args[0]);
    if (desert_ring(id) || id == status.cgroup)
        wake_recorder();
    return 0;
}

/* In place of an address, `info` may be 0 or 1, for a signal from the running process or from the kernel. */
ALWAYS_INLINE void send_signal(struct syscall_record *record, uint64_t info, const struct task_struct *other)
{
    record->arguments[0] = record->number;
    record->arguments[1] = info ? FROM_KERNEL : 0;
    if (!info)
        record->arguments[2] = bpf_get_current_uid_gid() << 32 | current_pid();
    if (info > 1)
        bpf_probe_read_kernel(record->arguments, sizeof record->arguments, (void *)info);
    if (!send(record, sizeof *record, false, other))
        count_loss();
}

/* The kernel uses SIGKILL to end the other threads of a dying process. */
SEC("raw_tp/signal_deliver")
int on_signal(struct bpf_raw_tracepoint_args *context)
{
    const struct task_struct *task = bpf_get_current_task_btf();
    const uint32_t pid = member_pid(task);
    struct syscall_record record = {.number = (uint32_t)context->args[0]};
    if (!pid || !status.on || record.number == KILL_SIGNAL)
        return 0;
    stamp(&record, RECORD_SIGNAL, pid, task);
    send_signal(&record, context->args[1], NULL);
    return 0;
}

/* A signal that is ignored is never delivered, and nor is one that ends the process without a core dump. */
SEC("raw_tp/signal_generate")
int on_signal_sent(struct bpf_raw_tracepoint_args *context)
{
    const struct task_struct *receiver = (void *)context->args[2];
    const int result = (int)context->args[4];
    struct syscall_record record = {.number = (uint32_t)context->args[0], .kind = RECORD_SIGNAL};
    find_pid_namespace();
    record.pid = status.on ? member_pid_of_other(receiver) : 0;
    if (!record.pid)
        return 0;
    const struct signal_struct *group = BPF_CORE_READ(calling(receiver), signal);
    const bool is_ending = BPF_CORE_READ(group, flags) & SIGNAL_GROUP_EXIT;
    if (is_ending ? result != TRACE_SIGNAL_DELIVERED ||
                        record.number != (uint32_t)BPF_CORE_READ(group, group_exit_code)
                  : result != TRACE_SIGNAL_IGNORED)
        return 0;
    /* strace cannot see SIGKILL, but who sent it is the first thing to ask after a crash. */
    if (record.number == KILL_SIGNAL && !settings.rings)
        return 0;
    record.time = bpf_ktime_get_ns();
    record.tid = tid_of_other(receiver);
    send_signal(&record, context->args[1], receiver);
    return 0;
}
