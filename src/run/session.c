#include "run/session.h"

#include "base/clock.h"
#include "event/calls.h"

#include <errno.h>
#include <poll.h>
#include <sys/signalfd.h>
#include <unistd.h>

enum {
    TICK_MS = 40,
    GRACE_MS = 1000,           /* for a launched command to end by itself, once tracing has */
    READER_PATIENCE_MS = 5000, /* for a stalled reader, after a signal */
};

struct session {
    const struct session_setup *setup;
    struct engine *engine;
    struct output output;
    struct view *view;
    struct calls calls;
    struct probe_summary *probes;
    uint64_t start, end, lost;
    uint64_t read_up_to; /* the time of the latest event */
    int signals;
    sigset_t first_mask;
    bool interrupted;
};

/* SIGPIPE and SIGXFSZ are blocked only so that a write fails instead. */
static bool catch_signals(struct session *session, struct error *error)
{
    sigset_t stopping;
    sigemptyset(&stopping);
    sigaddset(&stopping, SIGINT);
    sigaddset(&stopping, SIGTERM);
    struct sigaction hangup;
    if (sigaction(SIGHUP, NULL, &hangup) == 0 && hangup.sa_handler != SIG_IGN) /* as under nohup */
        sigaddset(&stopping, SIGHUP);
    sigset_t blocked = stopping;
    sigaddset(&blocked, SIGPIPE);
    sigaddset(&blocked, SIGXFSZ);
    sigprocmask(SIG_BLOCK, &blocked, &session->first_mask);
    session->signals = signalfd(-1, &stopping, SFD_CLOEXEC | SFD_NONBLOCK);
    return session->signals >= 0 || fail_errno(error, errno, "cannot wait for signals");
}

static void note_signals(struct session *session)
{
    struct signalfd_siginfo signal;
    while (read(session->signals, &signal, sizeof signal) > 0)
        session->interrupted = true;
}

static const struct plan_module *planned_for(const struct plan *plan, const struct target *target)
{
    vec_each (module, &plan->modules)
        if ((*module)->module == target->module)
            return *module;
    return NULL;
}

/* The kernel accepts probes that it then does not place. */
static bool check_placed(const struct plan_module *planned, const struct target *target, struct error *error)
{
    const struct image *image = target->module->image;
    GElf_Ehdr header;
    uint8_t byte;
    if (target->process.command || !planned->sites.count || !gelf_getehdr(image->elf, &header) ||
        !process_read_code(&target->process, header.e_entry, planned->sites.items[0].address, &byte) ||
        byte != *image_bytes(image, planned->sites.items[0].address, 1))
        return true;
    return fail(error,
                "the probes did not take in process %d: it no longer runs %s as that file is now; try again",
                target->process.pid, image->name);
}

static bool attach(struct session *session, struct error *error)
{
    const struct session_setup *setup = session->setup;
    if (!session->engine->operations->load(session->engine, setup->plan, error))
        return false;
    vec_each (target, &setup->targets->all) {
        const struct plan_module *planned = planned_for(setup->plan, target);
        if (target->process.command && !process_start(&target->process, &session->first_mask, error))
            return false;
        if (!session->engine->operations->attach(session->engine, planned, target->process.pid, error))
            return fail_context(error, "process %d", target->process.pid);
        if (!check_placed(planned, target, error))
            return false;
    }
    return true;
}

static void deliver(void *context, const struct event *event)
{
    struct session *session = context;
    if (!session->view->room)
        return;
    if (event->kind == EVENT_CALL)
        session->probes[event->probe].hits++;
    else if (event->kind == EVENT_LOST)
        session->lost += event->lost;
    session->read_up_to = event->time;
    session->view->operations->event(session->view, event);
}

static bool wants_more(const struct session *session)
{
    return session->view->room && !session->output.failure;
}

/* A child made by vfork shares its parent's memory, and so its probes, until it runs another program. */
static bool is_from_target(const struct session *session, const uint8_t *record, size_t size)
{
    uint64_t pid =
        size >= sizeof(struct vm_record) ? load_unsigned(record + offsetof(struct vm_record, pid), 4) : 0;
    vec_each (target, &session->setup->targets->all)
        if ((uint64_t)target->process.pid == pid)
            return true;
    return false;
}

static bool consume(void *context, const uint8_t *record, size_t size)
{
    struct session *session = context;
    if (is_from_target(session, record, size))
        calls_consume(&session->calls, record, size);
    return wants_more(session) && (!output_is_full(&session->output) || output_flush(&session->output));
}

/* Shows what has been recorded, as far as the output takes it. True if that was all. */
static bool catch_up(struct session *session)
{
    if (output_is_full(&session->output) && !output_flush(&session->output))
        return false;
    uint64_t now = monotonic_now(), lost = session->engine->operations->lost(session->engine);
    bool complete =
        session->engine->operations->read(session->engine, (struct record_reader){consume, session});
    if (complete)
        calls_note_lost(&session->calls, lost, now);
    session->view->operations->advance(session->view, complete ? now : session->read_up_to);
    output_flush(&session->output);
    return complete;
}

/* Sleeps until there may be something to do. False once no target is left. */
static bool wait_for_work(struct session *session, struct pollfd *waits, int milliseconds)
{
    struct targets *targets = session->setup->targets;
    bool stalled = session->output.pending.length > 0, any_left = false;
    waits[0] = (struct pollfd){.fd = session->signals, .events = POLLIN};
    waits[1] = (struct pollfd){.fd = stalled ? -1 : session->engine->wake_fd, .events = POLLIN};
    waits[2] = (struct pollfd){.fd = session->output.fd, .events = stalled ? POLLOUT : 0};
    for (size_t i = 0; i < targets->all.count; i++)
        waits[3 + i] = (struct pollfd){
            .fd = targets->all.items[i].exited ? -1 : targets->all.items[i].process.pidfd, .events = POLLIN};
    poll(waits, 3 + targets->all.count, milliseconds);
    if (waits[0].revents)
        note_signals(session);
    if (waits[2].revents & (POLLERR | POLLHUP))
        session->output.failure = EPIPE;
    for (size_t i = 0; i < targets->all.count; i++) {
        struct target *target = &targets->all.items[i];
        if (waits[3 + i].revents && !target->process.command)
            say("process %d has exited", target->process.pid);
        target->exited |= waits[3 + i].revents != 0;
        any_left |= !target->exited;
    }
    return any_left;
}

static void watch(struct session *session)
{
    const uint64_t deadline =
        session->setup->duration ? session->start + session->setup->duration : UINT64_MAX;
    struct pollfd *waits = allocate_zeroed(3 + session->setup->targets->all.count, sizeof *waits);
    for (uint64_t now; wants_more(session) && !session->interrupted && (now = monotonic_now()) < deadline;) {
        /* While records keep coming, the watermark may never be crossed again, so do not wait for it. */
        catch_up(session);
        bool busy = session->read_up_to + 10 * MILLISECOND > now;
        uint64_t pause = busy ? 1 : MIN((deadline - now) / MILLISECOND + 1, TICK_MS);
        if (!wait_for_work(session, waits, wants_more(session) ? (int)pause : 0))
            break;
    }
    free(waits);
}

static void stop(struct session *session)
{
    session->engine->operations->set_recording(session->engine, false);
    session->end = monotonic_now();
    session->engine->operations->detach(session->engine);
    note_signals(session);
    int patience = session->interrupted ? READER_PATIENCE_MS : -1;
    while (wants_more(session) && !catch_up(session))
        output_drain(&session->output, patience, session->signals);

    struct run_summary summary = {
        .lost = session->lost,
        .overhead = (double)session->calls.cost / (double)MAX(session->end - session->start, 1),
        .probes = session->probes,
        .probe_count = session->setup->plan->probes.count,
    };
    session->view->operations->finish(session->view, &summary);
    output_drain(&session->output, patience, session->signals);
}

static void announce(const struct session *session)
{
    const struct plan *plan = session->setup->plan;
    const struct targets *targets = session->setup->targets;
    CLEANUP(text_free) struct text line = {0};
    if (plan->probes.count == 1)
        text_add(&line, plan->probes.items[0]->name);
    else
        text_format(&line, "%zu functions", plan->probes.count);
    if (targets->all.count == 1)
        text_format(&line, " in process %d (%s)", targets->all.items[0].process.pid,
                    targets->all.items[0].process.path);
    else
        text_format(&line, " in %zu processes", targets->all.count);
    say("tracing %s", text_string(&line));
}

static void take_leave(struct session *session, int *status)
{
    vec_each (target, &session->setup->targets->all) {
        struct process *process = &target->process;
        if (!session->calls.last_id && !session->lost)
            say("no calls in process %d: %s", process->pid,
                process_has_children(process)
                    ? "it has child processes, which may do the work; trace one with -p"
                    : "the code did not run, or ran only where the compiler inlined it");
        if (process->command && process_wait(process, GRACE_MS))
            *status = process->status;
        else if (process->command)
            say("process %d runs on, untraced", process->pid);
    }
    CLEANUP(text_free) struct text time = {0};
    duration_write(&time, session->end - session->start);
    say("%lu events, %lu lost, in %s; probes cost about %.1f%% of a core", session->view->events,
        session->lost, text_string(&time),
        MIN(1e4, 100.0 * (double)session->calls.cost / (double)MAX(session->end - session->start, 1)));
}

static bool trace(struct session *session, int *status, struct error *error)
{
    const struct session_setup *setup = session->setup;
    struct run_start start = targets_describe(setup->targets, setup->argv);
    session->start = start.time;
    session->view->room = setup->count ? setup->count : UINT64_MAX;
    session->view->operations->start(session->view, &start);
    session->engine->operations->set_recording(session->engine, true);
    announce(session);
    vec_each (target, &setup->targets->all)
        if (target->process.command && !process_release(&target->process, error))
            return false;
    watch(session);
    stop(session);
    if (!session->output.failure || session->output.failure == EPIPE)
        take_leave(session, status);
    return true;
}

bool session_run(const struct session_setup *setup, int *status, struct error *error)
{
    struct session session = {.setup = setup, .engine = setup->engine, .signals = -1};
    /* The output is opened last, so that a run that cannot start does not empty an earlier one's file. */
    bool ok = catch_signals(&session, error) && attach(&session, error) &&
              output_open(&session.output, setup->output, error);
    if (ok) {
        session.view = setup->new_view(&session.output);
        session.probes = allocate_zeroed(setup->plan->probes.count, sizeof *session.probes);
        vec_each (probe, &setup->plan->probes)
            session.probes[(*probe)->index].name = (*probe)->name;
        calls_init(&session.calls, setup->plan, (struct event_sink){deliver, &session});
        ok = trace(&session, status, error);
        calls_free(&session.calls);
        free(session.probes);
        session.view->operations->close(session.view);
        ok = output_close(&session.output, ok ? error : &(struct error){0}) && ok;
    }
    close_fd(&session.signals);
    return ok;
}
