#include "event/syscalls.h"

#include "base/clock.h"
#include "base/match.h"

#include <errno.h>

#define BLOCKED (200 * MILLISECOND)
#define SWEEP_PERIOD (20 * MILLISECOND)
/* An entry can still be recorded this long after capture was told to stop. */
#define SWITCH_DELAY (2 * MILLISECOND)

struct calling_thread {
    struct text entry;            /* the record of the call that it is in; empty if none */
    struct syscall_record signal; /* one that came during that call; of size 0 if none */
    uint32_t tid;
    bool is_shown; /* as pending */
};

static const struct syscall_record *entry_of(const struct calling_thread *thread)
{
    return thread->entry.length ? (const struct syscall_record *)thread->entry.bytes : NULL;
}

static struct calling_thread *thread_for(struct syscalls *self, uint32_t tid)
{
    if (self->recent && self->recent->tid == tid)
        return self->recent;
    struct calling_thread *thread = table_get(&self->threads, tid);
    if (!thread) {
        thread = allocate_zeroed(1, sizeof *thread);
        thread->tid = tid;
        table_put(&self->threads, tid, thread);
    }
    return self->recent = thread;
}

static void drop_thread(struct syscalls *self, struct calling_thread *thread)
{
    table_remove(&self->threads, thread->tid);
    self->recent = NULL;
    text_free(&thread->entry);
    free(thread);
}

/* Whether capture was off at some time since the entry, so that the call may have ended unseen. */
static bool spans_gap(const struct syscalls *self, const struct syscall_record *entry, uint64_t time)
{
    for (uint64_t i = self->gap_count; i-- > 0 && entry->time <= self->gaps[i % GAPS_KEPT] + SWITCH_DELAY;)
        if (self->gaps[i % GAPS_KEPT] <= time || self->gap_count - i == GAPS_KEPT)
            return true;
    return false;
}

static const struct call_stack *stack_of(struct syscalls *self, const struct syscall_record *entry)
{
    const struct syscall_chunk *registers =
        self->request->options.stack ? syscall_chunk_of(entry, CHUNK_REGISTERS) : NULL;
    if (!registers || !self->calls || registers->size < REG_COUNT * sizeof(uint64_t))
        return NULL;
    const struct syscall_chunk *top = syscall_chunk_of(entry, CHUNK_STACK);
    const struct stack_sample sample = {(pid_t)entry->pid, (const uint64_t *)(registers + 1),
                                        top ? top->address : 0, (const uint8_t *)(top ? top + 1 : registers),
                                        .size = top ? top->size : 0};
    return stack_read_sample(&self->calls->items->stacks, self->calls->items->spaces, &sample);
}

static void deliver(struct syscalls *self, struct event *event, const struct syscall_record *record)
{
    event->time = record->time;
    event->pid = record->pid;
    event->tid = event->tid ? event->tid : record->tid;
    event->probe = self->probe;
    event->has_goid = record->kind == RECORD_ENTER && record->value != NO_GOROUTINE;
    event->goid = event->has_goid ? record->value : 0;
    if (self->calls)
        calls_place(self->calls, event);
    self->sink.deliver(self->sink.context, event);
}

/* `time` is that of the call's end, or else the present. */
static bool show_call(struct syscalls *self, enum event_kind kind, struct syscall call, uint64_t time,
                      bool was_pending)
{
    const struct syscall_request *request = self->request;
    if (!call.entry)
        return false;
    const bool has_failed = call.exit && syscall_has_failed(call.exit);
    const uint64_t duration = time - MIN(time, call.entry->time);
    if ((request->only_failures && !has_failed) || (request->only_successes && (has_failed || !call.exit)) ||
        duration < request->slower || (request->only_counts && kind != EVENT_SYSCALL))
        return false;
    const struct syscall_event details = {call, request->only_counts ? NULL : &self->description, was_pending,
                                          call.exit && call.entry->kind == RECORD_ENTER};
    if (!request->only_counts)
        describe_call(&self->description, &call);
    struct event event = {
        .kind = kind, .duration = duration, .syscall = &details, .stack = stack_of(self, call.entry)};
    deliver(self, &event, call.entry);
    return true;
}

/* The thread has gone on to something else. */
static void miss_exit(struct syscalls *self, struct calling_thread *thread, uint64_t time)
{
    const struct syscall_record *entry = entry_of(thread);
    if (entry && entry->kind == RECORD_ENTER && !spans_gap(self, entry, time))
        self->sink.deliver(
            self->sink.context,
            &(struct event){.kind = EVENT_LOST, .time = time, .lost = 1, .reason = "buffer full"});
    thread->entry.length = 0;
}

static void take_entry(struct syscalls *self, struct calling_thread *thread,
                       const struct syscall_record *record)
{
    if (record->kind == RECORD_SEED && entry_of(thread))
        return;
    miss_exit(self, thread, record->time);
    text_append(&thread->entry, record, record->size);
    thread->is_shown = false;
}

static bool is_exec(const struct syscall_record *entry)
{
    const char *name = syscall_name(entry->abi, entry->number);
    return name && starts_with(name, "execve");
}

/* An exit without an entry is that of a new thread's clone, of a call that began unseen, or of one that
 * seccomp refused. */
static void take_exit(struct syscalls *self, struct calling_thread *thread, const struct syscall_record *exit)
{
    const struct syscall_record *entry = entry_of(thread);
    if (entry && entry->kind == RECORD_SEED && exit->time < entry->time)
        return;
    if (entry && (entry->number == exit->number || exit->number == UINT32_MAX || is_exec(entry)) &&
        !spans_gap(self, entry, exit->time)) {
        show_call(self, EVENT_SYSCALL, (struct syscall){entry, exit}, exit->time, thread->is_shown);
        thread->entry.length = 0;
        return;
    }
    miss_exit(self, thread, exit->time);
    if (exit->size >= sizeof *exit && (exit->value == (uint64_t)-EPERM || exit->value == (uint64_t)-ENOSYS))
        show_call(self, EVENT_SYSCALL, (struct syscall){exit, exit}, exit->time, false);
}

static void show_signal(struct syscalls *self, const struct syscall_record *record)
{
    if (self->request->only_counts || !self->request->shows_signals)
        return;
    describe_signal(&self->description, record);
    const struct syscall_event details = {{record, NULL}, .description = &self->description};
    deliver(self, &(struct event){.kind = EVENT_SIGNAL, .syscall = &details}, record);
}

static void release_signal(struct syscalls *self, struct calling_thread *thread)
{
    if (thread->signal.size)
        show_signal(self, &thread->signal);
    thread->signal.size = 0;
}

/* Some signals are seen when they are sent. They are shown after the call that they end, as strace shows
 * them. */
static void take_signal(struct syscalls *self, const struct syscall_record *record)
{
    struct calling_thread *thread = table_get(&self->threads, record->tid);
    if (!thread || !entry_of(thread))
        return show_signal(self, record);
    release_signal(self, thread);
    thread->signal = *record;
    thread->signal.size = sizeof *record;
}

/* Two threads that exit at once can each take itself for the last. */
static void take_death(struct syscalls *self, struct calling_thread *thread,
                       const struct syscall_record *record)
{
    const struct syscall_record *entry = entry_of(thread);
    if (entry && !spans_gap(self, entry, record->time))
        show_call(self, EVENT_SYSCALL, (struct syscall){entry, NULL}, record->time, thread->is_shown);
    release_signal(self, thread);
    drop_thread(self, thread);
    if (!(record->number & DEATH_OF_PROCESS) || self->request->only_counts ||
        (self->last_death.pid == record->pid && record->time < self->last_death.time + BLOCKED))
        return;
    self->last_death.pid = record->pid;
    self->last_death.time = record->time;
    const struct syscall_event details = {.call = {record, NULL}};
    deliver(self, &(struct event){.kind = EVENT_EXIT, .tid = record->pid, .syscall = &details}, record);
}

static void take_rename(struct syscalls *self, struct calling_thread *main,
                        const struct syscall_record *record)
{
    size_t cursor = 0;
    for (struct calling_thread *old; (old = table_next(&self->threads, &cursor));) {
        const struct syscall_record *entry = entry_of(old);
        if (old == main || !entry || entry->pid != record->pid || !is_exec(entry))
            continue;
        main->entry.length = 0;
        text_append(&main->entry, entry, entry->size);
        main->is_shown = old->is_shown;
        release_signal(self, old);
        return drop_thread(self, old);
    }
}

void syscalls_consume(struct syscalls *self, const struct syscall_record *record)
{
    const bool is_whole = record->size >= sizeof *record && record->abi < ABI_COUNT;
    self->description.string_limit = self->request->options.string;
    self->description.wants_json = self->request->wants_json;
    if (record->kind == RECORD_SIGNAL)
        return is_whole ? take_signal(self, record) : (void)0;
    struct calling_thread *thread = thread_for(self, record->tid);
    if (record->kind == RECORD_DEATH)
        return take_death(self, thread, record);
    if ((record->kind == RECORD_ENTER || record->kind == RECORD_SEED) && is_whole)
        take_entry(self, thread, record);
    else if (record->kind == RECORD_EXIT)
        take_exit(self, thread, record);
    else if (record->kind == RECORD_RENAME)
        take_rename(self, thread, record);
    release_signal(self, thread);
}

static int by_time(const void *left, const void *right)
{
    return COMPARE(entry_of(*(struct calling_thread *const *)left)->time,
                   entry_of(*(struct calling_thread *const *)right)->time);
}

static void show_pending(struct syscalls *self, uint64_t time, uint64_t least)
{
    VEC(struct calling_thread *) blocked = {0};
    size_t cursor = 0;
    for (struct calling_thread *thread; (thread = table_next(&self->threads, &cursor));) {
        const struct syscall_record *entry = entry_of(thread);
        if (thread->signal.time + MIN(least, SWEEP_PERIOD) <= time)
            release_signal(self, thread);
        if (entry && !thread->is_shown && entry->time + least <= time && !spans_gap(self, entry, time))
            vec_push(&blocked, thread);
    }
    vec_sort(&blocked, by_time);
    vec_each (thread, &blocked)
        (*thread)->is_shown =
            show_call(self, EVENT_SYSCALL_PENDING, (struct syscall){entry_of(*thread), NULL}, time, false);
    vec_free(&blocked);
}

void syscalls_advance(struct syscalls *self, uint64_t time)
{
    if (time < self->swept_at + SWEEP_PERIOD)
        return;
    self->swept_at = time;
    show_pending(self, time, BLOCKED);
}

void syscalls_finish(struct syscalls *self, uint64_t time)
{
    show_pending(self, time, 0);
}

void syscalls_note_gap(struct syscalls *self, uint64_t time)
{
    self->gaps[self->gap_count++ % GAPS_KEPT] = time;
}

void syscalls_free(struct syscalls *self)
{
    size_t cursor = 0;
    for (struct calling_thread *thread; (thread = table_next(&self->threads, &cursor));) {
        text_free(&thread->entry);
        free(thread);
    }
    table_free(&self->threads);
    description_free(&self->description);
}
