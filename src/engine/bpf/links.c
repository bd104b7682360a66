#include "engine/bpf/links.h"

#include "base/file.h"
#include "engine/bpf/diagnose.h"

#include <bpf/bpf.h>
#include <errno.h>
#include <linux/perf_event.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

enum {
    CLOSING_THREADS = 64,
    CLOSING_STACK = 256 * 1024,
    RETURN_PROBE = 1
};

/* BPF_LINK_CREATE's argument for uprobe_multi, which the oldest supported headers lack. */
struct multi_request {
    uint32_t program, target, attach_type, flags;
    uint64_t path, offsets, reference_counters, cookies;
    uint32_t count, probe_flags, pid, unused;
};

static int create_multi(int program, const char *path, const struct probe_set *probes)
{
    struct multi_request request = {
        .program = (uint32_t)program,
        .attach_type = ATTACH_UPROBE_MULTI,
        .path = (uintptr_t)path,
        .offsets = (uintptr_t)probes->offsets,
        .cookies = (uintptr_t)probes->cookies,
        .count = (uint32_t)probes->count,
        .probe_flags = probes->on_return ? RETURN_PROBE : 0,
        .pid = (uint32_t)probes->pid,
    };
    return (int)syscall(SYS_bpf, BPF_LINK_CREATE, &request, sizeof request);
}

int links_empty_program(const struct links *links)
{
    const struct bpf_insn instructions[] = {{.code = BPF_ALU64 | BPF_MOV | BPF_K},
                                            {.code = BPF_JMP | BPF_EXIT}};
    LIBBPF_OPTS(bpf_prog_load_opts, options, .expected_attach_type = links->multi ? ATTACH_UPROBE_MULTI : 0);
    return bpf_prog_load(BPF_PROG_TYPE_KPROBE, "glim_empty", "Dual MIT/GPL", instructions,
                         COUNT_OF(instructions), &options);
}

/* Neither request can succeed: the errors tell. A kernel with these links rejects a directory as such. The
 * first ones filtered by thread instead of by process, and the fix for that also began to reject a negative
 * pid. */
void links_init(struct links *links)
{
    *links = (struct links){.multi = true};
    CLEANUP(close_fd) int program = links_empty_program(links);
    const uint64_t offset = 0;
    struct probe_set probe = {.offsets = &offset, .count = 1};
    links->multi = program >= 0 && create_multi(program, "/", &probe) < 0 && errno == EBADF;
    probe.pid = -1;
    links->multi = links->multi && create_multi(program, "/", &probe) < 0 && errno == EINVAL;
}

static void allow_many_descriptors(void)
{
    struct rlimit limit;
    if (getrlimit(RLIMIT_NOFILE, &limit) == 0) {
        limit.rlim_cur = limit.rlim_max;
        setrlimit(RLIMIT_NOFILE, &limit);
    }
}

static bool attach_events(struct links *links, int program, const char *path, const struct probe_set *probes,
                          struct error *error)
{
    CLEANUP(text_free) struct text type = {0};
    if (!file_read_line("/sys/bus/event_source/devices/uprobe/type", &type))
        return fail(error, "this kernel has no uprobes (CONFIG_UPROBE_EVENTS), or /sys is not mounted");
    allow_many_descriptors();
    for (size_t i = 0; i < probes->count; i++) {
        struct perf_event_attr event = {
            .type = (uint32_t)strtoul(text_string(&type), NULL, 10),
            .size = sizeof event,
            .config = probes->on_return ? RETURN_PROBE : 0,
            .uprobe_path = (uintptr_t)path,
            .probe_offset = probes->offsets[i],
        };
        CLEANUP(close_fd)
        int fd = (int)syscall(SYS_perf_event_open, &event, probes->pid, -1, -1, PERF_FLAG_FD_CLOEXEC);
        LIBBPF_OPTS(bpf_link_create_opts, options, .perf_event.bpf_cookie = probes->cookies[i]);
        int link = fd < 0 ? -1 : bpf_link_create(program, fd, BPF_PERF_EVENT, &options);
        if (link < 0)
            return diagnose_refusal("place a probe", errno, error);
        vec_push(&links->fds, link);
    }
    return true;
}

bool links_attach(struct links *links, int program, const struct probe_set *probes, struct error *error)
{
    char path[64];
    snprintf(path, sizeof path, "/proc/self/fd/%d", probes->file);
    if (!probes->count)
        return true;
    if (probes->pid <= 0)
        return fail(error, "a probe needs a process");
    if (!links->multi)
        return attach_events(links, program, path, probes, error);
    int link = create_multi(program, path, probes);
    if (link < 0)
        return diagnose_refusal("place the probes", errno, error);
    vec_push(&links->fds, link);
    return true;
}

struct closing {
    const struct links *links;
    atomic_size_t next;
};

static void *close_some(void *argument)
{
    struct closing *closing = argument;
    for (size_t index; (index = atomic_fetch_add(&closing->next, 1)) < closing->links->fds.count;)
        close(closing->links->fds.items[index]);
    return NULL;
}

/* Each close waits out a grace period in the kernel, and they can all wait for the same one. */
void links_close(struct links *links)
{
    struct closing closing = {.links = links};
    pthread_t threads[CLOSING_THREADS];
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, CLOSING_STACK);
    size_t started = 0;
    while (started < CLOSING_THREADS && started + 1 < links->fds.count &&
           pthread_create(&threads[started], &attributes, close_some, &closing) == 0)
        started++;
    close_some(&closing);
    while (started)
        pthread_join(threads[--started], NULL);
    pthread_attr_destroy(&attributes);
    vec_free(&links->fds);
}
