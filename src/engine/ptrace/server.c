#include "engine/ptrace/server.h"

#include "base/clock.h"
#include "engine/ptrace/stop_cost.h"
#include "engine/ptrace/tracer.h"

#include <errno.h>
#include <poll.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    RECEIVE_STEP = 64 * 1024
};

/* Both directions are buffered, so that a glim that is suspended in mid-request holds up no target. */
struct server {
    struct tracer tracer;
    int socket;
    struct text incoming, outgoing;
    size_t sent;
};

static const struct probe_set *keep_set(struct tracer *tracer, struct probe_set set, const char *sites,
                                        size_t size)
{
    vec_each (known, &tracer->sets)
        if ((*known)->module == set.module && (*known)->count * sizeof *set.sites == size &&
            memcmp((*known)->sites, sites, size) == 0)
            return *known;
    set.sites = arena_copy(&tracer->arena, sites, size);
    set.count = size / sizeof *set.sites;
    return *vec_push(&tracer->sets, arena_copy(&tracer->arena, &set, sizeof set));
}

static bool attach(struct tracer *tracer, pid_t pid, const char *bytes, size_t size, struct error *error)
{
    struct attachment attachment;
    memcpy(&attachment, bytes, sizeof attachment);
    tracer->follows_children = attachment.follows_children;
    return tracer_attach(
        tracer, pid, keep_set(tracer, attachment.set, bytes + sizeof attachment, size - sizeof attachment),
        error);
}

static bool admit(struct tracer *tracer, pid_t pid, const char *bytes, struct error *error)
{
    struct admission admission;
    memcpy(&admission, bytes, sizeof admission);
    tracer->follows_children = admission.follows_children;
    return tracer_admit(tracer, pid, admission.after_exec, error);
}

/* glim can hear of a process's end before the tracer has, and that end is still to be recorded. */
static void switch_syscalls(struct tracer *tracer, uint64_t since)
{
    tracer_give_each_a_turn(tracer);
    SHARED_SET(tracer->shared->groups[SHARED_GET(tracer->shared->syscalls.group)].since, since);
    syscalls_rouse(tracer);
}

static bool answer(struct tracer *tracer, struct message *message, const char *bytes, struct text *reply,
                   struct error *error)
{
    struct machine *machine = &tracer->machine;
    switch (message->kind) {
    case REQUEST_LOAD:
        machine_add_batch(machine, bytes, message->size);
        return true;
    case REQUEST_ATTACH:
        return attach(tracer, (pid_t)message->number, bytes, message->size, error);
    case REQUEST_ADMIT:
        return admit(tracer, (pid_t)message->number, bytes, error);
    case REQUEST_SWITCH:
        switch_syscalls(tracer, message->number);
        return true;
    case REQUEST_GOROUTINES:
        table_put(&tracer->go_layouts, message->number, arena_copy(&tracer->arena, bytes, message->size));
        return true;
    case REQUEST_REMOVE:
        tracer_remove(tracer, (uint32_t)message->number);
        return true;
    case REQUEST_DETACH:
        tracer_leave(tracer, SETTLING_PATIENCE);
        return true;
    case REQUEST_RUN:
        machine_run_directly(machine, (uint32_t)message->number, tracer->glim);
        return true;
    case REQUEST_COUNTER:
        message->number = vm_native_counter(&machine->host, (uint32_t)message->number);
        return true;
    case REQUEST_MAP_LIST:
        machine_list_maps(machine, reply);
        return true;
    case REQUEST_MAP_TAKE:
        if (vm_store_take(&machine->host.maps, bytes, text_room(reply, machine->host.maps.value_size)))
            reply->length = machine->host.maps.value_size;
        return true;
    case REQUEST_MAP_PUT:
        vm_store_put(&machine->host.maps, bytes, bytes + machine->host.maps.key_size);
        return true;
    case REQUEST_STASH_KINDS:
        machine_list_stashed_kinds(machine, reply);
        return true;
    default:
        machine_drop_stashed(machine, (uint32_t)message->number);
        return true;
    }
}

/* False once glim is gone, or done. */
static bool receive(struct server *server)
{
    struct text *incoming = &server->incoming;
    ssize_t count = recv(server->socket, text_room(incoming, RECEIVE_STEP), RECEIVE_STEP, MSG_DONTWAIT);
    if (count <= 0)
        return count < 0 && (errno == EAGAIN || errno == EINTR);
    incoming->length += (size_t)count;
    struct message message;
    if (incoming->length < sizeof message)
        return true;
    memcpy(&message, incoming->bytes, sizeof message);
    if (incoming->length < sizeof message + message.size)
        return true;
    CLEANUP(text_free) struct text reply = {0};
    struct error error;
    bool done = answer(&server->tracer, &message, incoming->bytes + sizeof message, &reply, &error);
    if (!done)
        text_add(&reply, error.text);
    incoming->length = server->outgoing.length = server->sent = 0;
    message = (struct message){done ? REPLY_DONE : REPLY_FAILED, message.number, reply.length};
    text_append(&server->outgoing, &message, sizeof message);
    text_append(&server->outgoing, reply.bytes, reply.length);
    return true;
}

/* True if some is left. */
static bool send_reply(struct server *server)
{
    ssize_t count = server->sent == server->outgoing.length
                        ? 0
                        : send(server->socket, server->outgoing.bytes + server->sent,
                               server->outgoing.length - server->sent, MSG_DONTWAIT | MSG_NOSIGNAL);
    server->sent += (size_t)MAX(count, 0);
    return server->sent < server->outgoing.length;
}

static void serve(struct server *server)
{
    for (bool busy = false;; busy = tracer_serve_stops(&server->tracer)) {
        struct pollfd waits[] = {
            {.fd = server->socket, .events = POLLIN | (send_reply(server) ? POLLOUT : 0)},
            {.fd = server->tracer.stops, .events = POLLIN}};
        poll(waits, COUNT_OF(waits), busy ? 0 : tracer_idle_limit(&server->tracer));
        if (waits[0].revents && !receive(server))
            return;
    }
}

/* A descriptor of glim's that stayed open here would keep a pipe from closing. */
static void close_all_but(int first, int second)
{
    const int low = MIN(first, second), high = MAX(first, second);
    for (int fd = 0; fd < high; fd++)
        if (fd != low && fd != STDERR_FILENO)
            close(fd);
    closefrom(MAX(high, STDERR_FILENO) + 1);
}

/* Its name does not hold glim's, so that `pkill -9 glim` spares it. No signal ends it. */
static int stand_apart(void)
{
    sigset_t signals;
    struct rlimit files;
    sigfillset(&signals);
    sigprocmask(SIG_SETMASK, &signals, NULL);
    signal(SIGCHLD, SIG_DFL);
    setsid();
    prctl(PR_SET_NAME, "probe-tracer");
    if (getrlimit(RLIMIT_NOFILE, &files) == 0)
        setrlimit(RLIMIT_NOFILE, &(struct rlimit){files.rlim_max, files.rlim_max});
    sigemptyset(&signals);
    sigaddset(&signals, SIGCHLD);
    return signalfd(-1, &signals, SFD_NONBLOCK);
}

static bool has_tracees(void)
{
    return waitid(P_ALL, 0, &(siginfo_t){0}, WEXITED | WNOHANG | WNOWAIT | __WALL) == 0;
}

/* Under the filter a process needs its tracer for as long as it lives. */
static void outlive_glim(struct server *server)
{
    struct tracer *tracer = &server->tracer;
    SHARED_SET(tracer->shared->outlives_glim, true);
    close_fd(&server->socket);
    close_fd(&tracer->machine.wake_fd);
    (void)!chdir("/");
    for (bool busy = true; has_tracees(); busy = tracer_serve_stops(tracer))
        if (!busy)
            poll(&(struct pollfd){.fd = tracer->stops, .events = POLLIN}, 1, tracer_idle_limit(tracer));
}

void tracer_serve(struct shared *shared, int socket, int wake_fd)
{
    close_all_but(socket, wake_fd);
    struct server server = {.socket = socket,
                            .tracer = {.shared = shared, .glim = getppid(), .stops = stand_apart()}};
    if (server.tracer.stops < 0)
        _exit(EXIT_FAILURE);
    machine_init(&server.tracer.machine, shared, wake_fd);
    server.tracer.stop_cost = stop_cost_measure();
    serve(&server);
    close(STDERR_FILENO);
    tracer_leave(&server.tracer, UINT64_MAX);
    if (server.tracer.has_filter && has_tracees())
        outlive_glim(&server);
    _exit(EXIT_SUCCESS);
}
