#include "run/profile/threads.h"

#include "base/clock.h"
#include "base/file.h"
#include "target/procfs.h"

#include <stdio.h>

#define LONG_WAIT (50 * MILLISECOND)
#define IDLE_LIFETIME (5 * SECOND)

enum thread_state {
    THREAD_UNKNOWN,
    THREAD_SUPPOSED, /* to be waiting; its next switch, or a look, will tell */
    THREAD_RUNNING,
    THREAD_BLOCKED,
    THREAD_PREEMPTED,
    THREAD_EXITED, /* it still has a last switch to make */
};

struct thread {
    struct charged_thread who;
    enum thread_state state;
    uint64_t since;           /* of a wait, what is before this has been charged */
    struct kept_stack *stack; /* of its wait, or of the one that is about to start; or NULL */
    /* What a look found. That is ahead of the records, and holds only if they show no switch before it. */
    struct kept_stack *found;
    uint64_t found_at;
    bool had_look;
};

static void hold(struct kept_stack **holder, struct kept_stack *stack)
{
    if (*holder)
        (*holder)->holders--;
    if (stack)
        stack->holders++;
    *holder = stack;
}

static struct thread *thread_of(struct threads *threads, pid_t pid, pid_t tid)
{
    struct thread *thread = table_get(&threads->by_tid, (uint64_t)tid);
    if (!thread)
        table_put(&threads->by_tid, (uint64_t)tid, thread = allocate_zeroed(1, sizeof *thread));
    thread->who.pid = (uint32_t)pid;
    thread->who.tid = (uint32_t)tid;
    return thread;
}

static void find_name(struct thread *thread)
{
    char path[64];
    CLEANUP(text_free) struct text name = {0};
    if (*thread->who.name)
        return;
    snprintf(path, sizeof path, "/proc/%u/task/%u/comm", thread->who.pid, thread->who.tid);
    if (file_read_line(path, &name))
        snprintf(thread->who.name, sizeof thread->who.name, "%s", text_string(&name));
}

static void enter_state(struct thread *thread, enum thread_state state, uint64_t time)
{
    if (state != THREAD_BLOCKED && state != THREAD_PREEMPTED)
        hold(&thread->stack, NULL);
    hold(&thread->found, NULL);
    thread->state = state;
    thread->since = time;
    thread->had_look = false;
}

static bool is_waiting(const struct thread *thread)
{
    return thread->state == THREAD_BLOCKED || thread->state == THREAD_PREEMPTED;
}

static void settle_look(struct thread *thread, uint64_t time)
{
    if (!thread->found || time < thread->found_at)
        return;
    if (!thread->stack || !thread->found->stack.cut)
        hold(&thread->stack, thread->found);
    hold(&thread->found, NULL);
    thread->state = THREAD_BLOCKED;
}

static struct kept_stack *missing_stack(struct threads *threads)
{
    struct call_frame missing = {.function = "[stack not recorded]"};
    return charges_keep(&threads->charges, &(struct call_stack){{&missing, 1, 0}, false});
}

static void charge_wait(struct threads *threads, struct thread *thread, uint64_t time)
{
    time = MIN(time, threads->end);
    if (time <= thread->since)
        return;
    find_name(thread);
    charges_add(&threads->charges, &thread->who, thread->stack ? thread->stack : missing_stack(threads),
                thread->state == THREAD_PREEMPTED ? "[preempted]" : NULL, time - thread->since);
    thread->since = time;
}

static void take_stack(struct threads *threads, struct thread *thread, const struct observation *seen)
{
    if (threads->stacks.off_cpu && !seen->user.registers) /* a kernel thread, or one that is exiting */
        return enter_state(thread, THREAD_EXITED, seen->time);
    struct kept_stack *stack =
        charges_keep(&threads->charges, profile_stack_of_sample(&threads->stacks, &seen->user, seen->kernel,
                                                                seen->kernel_count));
    find_name(thread);
    enter_state(thread, THREAD_RUNNING, seen->time);
    if (threads->stacks.off_cpu)
        hold(&thread->stack, stack);
    else
        charges_add(&threads->charges, &thread->who, stack, NULL, 1);
}

static void take_switch(struct threads *threads, struct thread *thread, const struct observation *seen)
{
    if (seen->kind != SEEN_SWITCH_IN) {
        if (thread->state != THREAD_RUNNING)
            hold(&thread->stack, NULL);
        return enter_state(thread, seen->kind == SEEN_PREEMPTION ? THREAD_PREEMPTED : THREAD_BLOCKED,
                           seen->time);
    }
    settle_look(thread, seen->time);
    if (is_waiting(thread) || thread->state == THREAD_SUPPOSED)
        charge_wait(threads, thread, seen->time);
    enter_state(thread, THREAD_RUNNING, seen->time);
}

static void take_birth(struct threads *threads, struct thread *thread, const struct observation *seen)
{
    struct thread *parent = thread_of(threads, seen->parent_pid, seen->parent_tid);
    find_name(parent);
    memmove(thread->who.name, parent->who.name, sizeof thread->who.name);
    enter_state(thread, THREAD_RUNNING, seen->time);
}

void threads_take(struct threads *threads, const struct observation *seen)
{
    struct thread *thread = thread_of(threads, seen->pid, seen->tid);
    const bool counts = !threads->stacks.off_cpu || (!threads->is_blind && thread->state != THREAD_EXITED);
    if (seen->kind == SEEN_NAME || seen->kind == SEEN_EXEC)
        memcpy(thread->who.name, seen->name, sizeof thread->who.name);
    if (seen->kind == SEEN_BIRTH)
        take_birth(threads, thread, seen);
    else if (seen->kind == SEEN_EXEC || seen->kind == SEEN_EXIT)
        enter_state(thread, seen->kind == SEEN_EXIT ? THREAD_EXITED : THREAD_RUNNING, seen->time);
    else if (seen->kind == SEEN_STACK && counts)
        take_stack(threads, thread, seen);
    else if (seen->kind >= SEEN_SWITCH_OUT && seen->kind <= SEEN_SWITCH_IN && counts)
        take_switch(threads, thread, seen);
}

static void want_look(struct threads *threads, struct thread *thread)
{
    thread->had_look = true;
    vec_push(&threads->to_look_at, (pid_t)thread->who.tid);
}

void threads_suppose_waiting(struct threads *threads, pid_t pid, uint64_t time)
{
    struct pid_list tids = {0};
    procfs_list_threads(pid, &tids);
    vec_each (tid, &tids) {
        struct thread *thread = thread_of(threads, pid, *tid);
        if (thread->state == THREAD_UNKNOWN) {
            enter_state(thread, THREAD_SUPPOSED, time);
            want_look(threads, thread);
        }
    }
    vec_free(&tids);
}

void threads_rehearse(struct threads *threads, pid_t pid, uint64_t deadline)
{
    struct pid_list tids = {0};
    procfs_list_threads(pid, &tids);
    vec_each (tid, &tids)
        if (monotonic_now() < deadline && blocked_thread_read(&threads->blocked, pid, *tid) == LOOK_BLOCKED)
            profile_stack_of_blocked(&threads->stacks, &threads->blocked);
    vec_free(&tids);
}

static void look_at(struct threads *threads, struct thread *thread)
{
    const enum look look =
        blocked_thread_read(&threads->blocked, (pid_t)thread->who.pid, (pid_t)thread->who.tid);
    if (look == LOOK_NOT_BLOCKED || (look == LOOK_DENIED && thread->stack))
        return;
    thread->found_at = monotonic_now();
    threads->was_denied |= look == LOOK_DENIED;
    find_name(thread);
    hold(&thread->found, look == LOOK_DENIED
                             ? missing_stack(threads)
                             : charges_keep(&threads->charges,
                                            profile_stack_of_blocked(&threads->stacks, &threads->blocked)));
}

bool threads_look(struct threads *threads, uint64_t deadline)
{
    while (threads->to_look_at.count && monotonic_now() < deadline) {
        struct thread *thread =
            table_get(&threads->by_tid, (uint64_t)threads->to_look_at.items[--threads->to_look_at.count]);
        if (thread && thread->had_look)
            look_at(threads, thread);
    }
    return !threads->to_look_at.count;
}

void threads_charge_waits(struct threads *threads, uint64_t time)
{
    size_t cursor = 0;
    for (struct thread *thread; (thread = table_next(&threads->by_tid, &cursor));) {
        settle_look(thread, time);
        if (is_waiting(thread) && (thread->stack || thread->had_look || threads->is_blind))
            charge_wait(threads, thread, time);
    }
}

void threads_review(struct threads *threads, uint64_t time)
{
    VEC(struct thread *) idle = {0};
    size_t cursor = 0;
    for (struct thread *thread; (thread = table_next(&threads->by_tid, &cursor));) {
        if (thread->state == THREAD_BLOCKED && !thread->had_look && time > thread->since + LONG_WAIT &&
            (!thread->stack || thread->stack->stack.cut))
            want_look(threads, thread);
        if (!is_waiting(thread) && thread->state != THREAD_SUPPOSED && !thread->stack &&
            time > thread->since + IDLE_LIFETIME)
            vec_push(&idle, thread);
    }
    vec_each (thread, &idle) {
        table_remove(&threads->by_tid, (*thread)->who.tid);
        free(*thread);
    }
    vec_free(&idle);
}

void threads_lose_track(struct threads *threads, pid_t pid)
{
    size_t cursor = 0;
    for (struct thread *thread; (thread = table_next(&threads->by_tid, &cursor));)
        if (thread->state != THREAD_EXITED && (!pid || thread->who.pid == (uint32_t)pid))
            enter_state(thread, THREAD_UNKNOWN, thread->since);
}

void threads_free(struct threads *threads)
{
    size_t cursor = 0;
    for (struct thread *thread; (thread = table_next(&threads->by_tid, &cursor));)
        free(thread);
    table_free(&threads->by_tid);
    vec_free(&threads->to_look_at);
    blocked_thread_free(&threads->blocked);
    charges_free(&threads->charges);
    profile_stacks_free(&threads->stacks);
}
