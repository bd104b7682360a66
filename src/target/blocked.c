#include "target/blocked.h"

#include "base/file.h"

#include <errno.h>
#include <stdio.h>
#include <sys/uio.h>

enum {
    PROC_PATH = 96,
    LONGEST_LINE = 256,
    LONGEST_KERNEL_STACK = 16 << 10,
    DEEPEST_COPY = 256 << 10,
    PAGE = 4096,
};

/* The line has the number of a system call and its six arguments, or else -1; and then these two. */
static bool read_pointers(struct blocked_thread *thread, pid_t pid, pid_t tid)
{
    char path[PROC_PATH], *at;
    CLEANUP(text_free) struct text line = {0};
    snprintf(path, sizeof path, "/proc/%d/task/%d/syscall", pid, tid);
    if (!file_read(path, LONGEST_LINE, &line))
        return false;
    const bool in_call = strtol(text_string(&line), &at, 10) >= 0;
    for (int i = 0; in_call && i < 6; i++)
        strtoull(at, &at, 16);
    thread->registers[REG_SP] = strtoull(at, &at, 16);
    thread->registers[REG_IP] = strtoull(at, &at, 16);
    thread->registers[RCX] = in_call ? thread->registers[REG_IP] : 0;
    return thread->registers[REG_IP] != 0;
}

/* A copy ends before the first piece that cannot be read whole. */
static size_t read_stack(pid_t tid, uint64_t start, void *out)
{
    struct iovec pages[DEEPEST_COPY / PAGE];
    for (size_t i = 0; i < COUNT_OF(pages); start += pages[i++].iov_len)
        pages[i] = (struct iovec){(void *)start, PAGE - start % PAGE};
    const ssize_t size =
        process_vm_readv(tid, &(struct iovec){out, DEEPEST_COPY}, 1, pages, COUNT_OF(pages), 0);
    return size > 0 ? (size_t)size : 0;
}

/* Each line is like "[<0>] vfs_read+0xcf/0x320". */
static void read_kernel_stack(struct text *out, pid_t pid, pid_t tid)
{
    char path[PROC_PATH];
    CLEANUP(text_free) struct text listing = {0};
    snprintf(path, sizeof path, "/proc/%d/task/%d/stack", pid, tid);
    file_read(path, LONGEST_KERNEL_STACK, &listing);
    out->length = 0;
    for (const char *at = text_string(&listing); (at = strstr(at, "] "));) {
        at += strlen("] ");
        text_append(out, at, strcspn(at, "+\n"));
        text_char(out, '\n');
        at += strcspn(at, "\n");
    }
}

static bool is_asleep(pid_t pid, pid_t tid)
{
    char path[PROC_PATH];
    CLEANUP(text_free) struct text state = {0};
    snprintf(path, sizeof path, "/proc/%d/task/%d/status", pid, tid);
    return file_read_field(path, "State", &state) && !strchr("RZX", *text_string(&state));
}

enum look blocked_thread_read(struct blocked_thread *thread, pid_t pid, pid_t tid)
{
    errno = 0;
    if (!read_pointers(thread, pid, tid))
        return (errno == EPERM || errno == EACCES) && is_asleep(pid, tid) ? LOOK_DENIED : LOOK_NOT_BLOCKED;
    uint8_t *bytes = (uint8_t *)text_room(&thread->bytes, DEEPEST_COPY);
    const uint64_t start = thread->registers[REG_SP];
    thread->user = (struct stack_sample){
        pid, thread->registers, start, bytes, read_stack(tid, start, bytes), .has_few_registers = true};
    read_kernel_stack(&thread->kernel, pid, tid);
    return LOOK_BLOCKED;
}

void blocked_thread_free(struct blocked_thread *thread)
{
    text_free(&thread->bytes);
    text_free(&thread->kernel);
}
