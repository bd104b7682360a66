#include "engine/ptrace/ptrace_engine.h"

#include "engine/ptrace/server.h"

#include <errno.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <sys/eventfd.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    /* After this, a tracer that still waits for a thread to stop is left to finish on its own. */
    CLOSING_PATIENCE_MS = 2000
};

struct ptrace_engine {
    struct engine engine;
    struct shared *shared;
    pid_t tracer;
    int socket;
    bool tracer_lost, has_breakpoints, records_syscalls;
    size_t batch_count;
    struct vm_limits limits; /* only the sizes of keys and values */
    struct text request, reply;
    uint64_t reply_number;
};

static struct ptrace_engine *self_of(const struct engine *engine)
{
    return (struct ptrace_engine *)engine;
}

/* The run ends as it does when asked to, since nothing more can come. */
static void note_loss_of_tracer(struct ptrace_engine *self)
{
    if (!self->tracer_lost)
        kill(getpid(), SIGTERM);
    self->tracer_lost = true;
}

static bool transfer(struct ptrace_engine *self, void *bytes, size_t size, bool sending)
{
    for (size_t done = 0; done < size && !self->tracer_lost;) {
        ssize_t count = sending ? send(self->socket, (char *)bytes + done, size - done, MSG_NOSIGNAL)
                                : recv(self->socket, (char *)bytes + done, size - done, 0);
        if (count > 0)
            done += (size_t)count;
        else if (!count || errno != EINTR)
            note_loss_of_tracer(self);
    }
    return !self->tracer_lost;
}

static bool fail_without_tracer(const struct ptrace_engine *self, struct error *error)
{
    if (self->shared && SHARED_GET(self->shared->syscalls.has_filter))
        return fail(error,
                    "glim's tracer, process %d, was killed and has left its seccomp filter behind; restart "
                    "the target, in which the selected system calls now fail",
                    self->tracer);
    if (self->records_syscalls && !self->has_breakpoints)
        return fail(error, "glim's tracer, process %d, was killed; the target runs on", self->tracer);
    return fail(error,
                "glim's tracer, process %d, was killed and has left its breakpoints behind; restart the "
                "target, which will die of SIGTRAP at the next one",
                self->tracer);
}

/* Sends what is in `request`, and leaves the answer in `reply`. `error` may be NULL. */
static bool ask(struct ptrace_engine *self, enum message_kind kind, uint64_t number, struct error *error)
{
    struct message message = {kind, number, self->request.length};
    self->request.length = self->reply.length = self->reply_number = 0;
    if (self->socket < 0 || !transfer(self, &message, sizeof message, true) ||
        !transfer(self, self->request.bytes, message.size, true) ||
        !transfer(self, &message, sizeof message, false) ||
        !transfer(self, text_room(&self->reply, message.size), message.size, false))
        return error && fail_without_tracer(self, error);
    self->reply.length = message.size;
    self->reply_number = message.number;
    return message.kind == REPLY_DONE || (error && fail(error, "%s", text_string(&self->reply)));
}

/* Yama may let only ancestors trace a process, and the tracer is a sibling of the command that glim forks. */
static void admit_siblings(void)
{
    prctl(PR_SET_PTRACER, getppid());
}

static bool start_tracer(struct ptrace_engine *self, struct error *error)
{
    int ends[2];
    void *memory =
        mmap(NULL, sizeof *self->shared, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    self->shared = memory == MAP_FAILED ? NULL : memory;
    self->engine.wake_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    if (!self->shared || self->engine.wake_fd < 0 || socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends))
        return fail_errno(error, errno, "cannot start the tracer");
    self->tracer = fork();
    int reason = errno;
    if (!self->tracer)
        tracer_serve(self->shared, ends[1], self->engine.wake_fd);
    pthread_atfork(NULL, NULL, admit_siblings);
    close(ends[1]);
    self->socket = ends[0];
    return self->tracer > 0 || fail_errno(error, reason, "cannot start the tracer");
}

static bool fast_return_works(struct engine *engine)
{
    (void)engine;
    return false;
}

static bool refuse_kernel_probe(const char *name, struct error *error)
{
    return fail(error, "--engine ptrace cannot place the kernel's probe %s; use --engine bpf, as root", name);
}

/* A later batch may move them to another group. */
static void share_syscalls(struct ptrace_engine *self, const struct plan *plan)
{
    struct shared_syscalls *syscalls = &self->shared->syscalls;
    SHARED_SET(syscalls->group, plan->syscall_probe->group);
    if (self->records_syscalls)
        return;
    self->records_syscalls = true;
    syscalls->request = *plan->syscalls;
    filter_write(&syscalls->filter, &syscalls->request.book);
}

static bool load(struct engine *engine, const struct plan *plan, struct error *error)
{
    struct ptrace_engine *self = self_of(engine);
    if (plan->kernel_sites.count)
        return refuse_kernel_probe(plan->kernel_sites.items[0].point.name, error);
    if (!self->shared && !start_tracer(self, error))
        return false;
    if (plan->syscalls)
        share_syscalls(self, plan);
    const struct batch whole = {plan->machine_limits, 0, (uint32_t)plan->code.count};
    for (; self->batch_count < MAX(plan->batches.count, 1); self->batch_count++) {
        const struct batch *batch =
            self->batch_count + 1 < plan->batches.count ? &plan->batches.items[self->batch_count] : &whole;
        self->limits.key = MAX(self->limits.key, batch->limits.key);
        self->limits.value = MAX(self->limits.value, batch->limits.value);
        text_append(&self->request, &batch->limits, sizeof batch->limits);
        text_append(&self->request, plan->code.items, batch->end_pc * sizeof *plan->code.items);
        if (!ask(self, REQUEST_LOAD, 0, error))
            return false;
    }
    return true;
}

static bool refuse_every_process(struct error *error)
{
    return fail(error,
                "--engine ptrace cannot probe every process; name some with -p PID, or use --engine bpf");
}

static bool admit(struct engine *engine, pid_t pid, bool after_exec, struct error *error)
{
    struct ptrace_engine *self = self_of(engine);
    if (!self->records_syscalls)
        return true;
    if (!pid)
        return refuse_every_process(error);
    const struct admission admission = {after_exec, engine->follows_children};
    struct error reason;
    text_append(&self->request, &admission, sizeof admission);
    return ask(self, REQUEST_ADMIT, (uint64_t)pid, &reason) ||
           fail(error, "cannot trace process %d: %s", pid, reason.text);
}

static bool attach(struct engine *engine, uint32_t group, const struct plan_module *module, pid_t pid,
                   struct error *error)
{
    struct ptrace_engine *self = self_of(engine);
    const struct image *image = module->module->image;
    struct attachment attachment = {{.module = (uintptr_t)module, .group = group}, engine->follows_children};
    if (!pid)
        return refuse_every_process(error);
    if (!file_identify(image->fd, &attachment.set.file))
        return fail_errno(error, errno, "cannot map %s", image->name);
    text_append(&self->request, &attachment, sizeof attachment);
    vec_each (planned, &module->sites) {
        struct probe_site site = {
            .address = planned->address, .semaphore = planned->semaphore, .pc = planned->pc, .group = group};
        if (planned->group != group)
            continue;
        if (!probe_site_read(&site, image)) {
            self->request.length = 0;
            return fail(error, "a breakpoint cannot stand on the instruction at %#lx in %s", site.address,
                        image->name);
        }
        text_append(&self->request, &site, sizeof site);
    }
    self->has_breakpoints = true;
    return ask(self, REQUEST_ATTACH, (uint64_t)pid, error);
}

static bool attach_kernel(struct engine *engine, uint32_t group,
                          void (*refused)(void *context, const struct kernel_site *site, const char *why),
                          void *context, struct error *error)
{
    (void)engine, (void)group, (void)refused, (void)context;
    return refuse_kernel_probe("this script", error);
}

static void set_since(struct engine *engine, uint32_t group, uint64_t since)
{
    struct ptrace_engine *self = self_of(engine);
    if (self->records_syscalls && group == self->shared->syscalls.group)
        ask(self, REQUEST_SWITCH, since, NULL);
    else
        SHARED_SET(self->shared->groups[group].since, since);
}

static void remove_group(struct engine *engine, uint32_t group)
{
    ask(self_of(engine), REQUEST_REMOVE, group, NULL);
}

static void detach(struct engine *engine)
{
    ask(self_of(engine), REQUEST_DETACH, 0, NULL);
}

static bool run(struct engine *engine, uint32_t pc, struct error *error)
{
    return ask(self_of(engine), REQUEST_RUN, pc, error);
}

static void set_eager(struct engine *engine, bool eager)
{
    SHARED_SET(self_of(engine)->shared->eager, eager);
}

static bool tracer_ends_within(const struct ptrace_engine *self, int milliseconds)
{
    return poll(&(struct pollfd){.fd = self->socket, .events = POLLIN}, 1, milliseconds) > 0;
}

static bool read_records(struct engine *engine, struct record_reader reader)
{
    struct ptrace_engine *self = self_of(engine);
    eventfd_read(engine->wake_fd, &(eventfd_t){0});
    if (tracer_ends_within(self, 0))
        note_loss_of_tracer(self);
    return queue_read(&self->shared->queue, reader);
}

static uint64_t lost(const struct engine *engine)
{
    return SHARED_GET(self_of(engine)->shared->lost);
}

static uint64_t read_counter(const struct engine *engine, uint32_t counter)
{
    ask(self_of(engine), REQUEST_COUNTER, counter, NULL);
    return self_of(engine)->reply_number;
}

static uint64_t spent(const struct engine *engine, uint32_t group, uint64_t *hits)
{
    const struct group_status *status = &self_of(engine)->shared->groups[group];
    if (hits)
        *hits = SHARED_GET(status->hits);
    return SHARED_GET(status->spent);
}

/* The tracer times every hit. */
static void calibrate(struct engine *engine)
{
    (void)engine;
}

/* The answer to a request, safe from those that are made while it is read. */
static struct text ask_for_list(struct ptrace_engine *self, enum message_kind kind)
{
    ask(self, kind, 0, NULL);
    const struct text list = self->reply;
    self->reply = (struct text){0};
    return list;
}

static void map_each(struct engine *engine, map_visitor *visit, void *context)
{
    const size_t key = self_of(engine)->limits.key, entry = key + self_of(engine)->limits.value;
    CLEANUP(text_free) struct text list = ask_for_list(self_of(engine), REQUEST_MAP_LIST);
    for (size_t at = 0; entry && at + entry <= list.length; at += entry)
        visit(context, (const uint8_t *)list.bytes + at, (const uint8_t *)list.bytes + at + key);
}

static bool map_take(struct engine *engine, const uint8_t *key, uint8_t *value)
{
    struct ptrace_engine *self = self_of(engine);
    text_append(&self->request, key, self->limits.key);
    if (!ask(self, REQUEST_MAP_TAKE, 0, NULL) || !self->reply.length)
        return false;
    if (value)
        memcpy(value, self->reply.bytes, self->reply.length);
    return true;
}

static void map_put(struct engine *engine, const uint8_t *key, const uint8_t *value)
{
    struct ptrace_engine *self = self_of(engine);
    text_append(&self->request, key, self->limits.key);
    text_append(&self->request, value, self->limits.value);
    ask(self, REQUEST_MAP_PUT, 0, NULL);
}

static void drop_stashed(struct engine *engine, bool (*is_stale)(void *context, uint32_t kind), void *context)
{
    CLEANUP(text_free) struct text kinds = ask_for_list(self_of(engine), REQUEST_STASH_KINDS);
    for (size_t at = 0; at < kinds.length; at += sizeof(uint32_t)) {
        uint32_t kind = (uint32_t)load_unsigned(kinds.bytes + at, sizeof kind);
        if (is_stale(context, kind))
            ask(self_of(engine), REQUEST_STASH_DROP, kind, NULL);
    }
}

static void know_goroutines(struct engine *engine, uint64_t inode, const struct goroutine_layout *layout)
{
    text_append(&self_of(engine)->request, layout, sizeof *layout);
    ask(self_of(engine), REQUEST_GOROUTINES, inode, NULL);
}

static void close_engine(struct engine *engine)
{
    struct ptrace_engine *self = self_of(engine);
    if (self->tracer > 0 && shutdown(self->socket, SHUT_WR) == 0 &&
        tracer_ends_within(self, CLOSING_PATIENCE_MS) && !SHARED_GET(self->shared->outlives_glim))
        waitpid(self->tracer, NULL, 0);
    close_fd(&self->socket);
    close_fd(&engine->wake_fd);
    if (self->shared)
        munmap(self->shared, sizeof *self->shared);
    text_free(&self->request);
    text_free(&self->reply);
    free(self);
}

const char *ptrace_engine_trouble(const struct engine *engine)
{
    const struct shared *shared = self_of(engine)->shared;
    return shared && SHARED_GET(shared->has_trouble) ? shared->trouble.text : NULL;
}

bool ptrace_engine_check(struct engine *engine, struct error *error)
{
    return !self_of(engine)->tracer_lost || fail_without_tracer(self_of(engine), error);
}

struct engine *ptrace_engine_new(void)
{
    static const struct engine_operations operations = {
        .fast_return_works = fast_return_works,
        .load = load,
        .admit = admit,
        .attach = attach,
        .attach_kernel = attach_kernel,
        .set_since = set_since,
        .remove = remove_group,
        .detach = detach,
        .run = run,
        .set_eager = set_eager,
        .read = read_records,
        .lost = lost,
        .counter = read_counter,
        .spent = spent,
        .calibrate = calibrate,
        .map_each = map_each,
        .map_take = map_take,
        .drop_stashed = drop_stashed,
        .map_put = map_put,
        .know_goroutines = know_goroutines,
        .close = close_engine,
    };
    struct ptrace_engine *self = allocate_zeroed(1, sizeof *self);
    self->engine = (struct engine){.operations = &operations, .reads_floats = true, .wake_fd = -1};
    self->socket = -1;
    return &self->engine;
}
