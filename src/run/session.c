#include "base/clock.h"
#include "base/match.h"
#include "lang/point.h"
#include "run/session_state.h"
#include "run/signals.h"

#include <errno.h>
#include <poll.h>
#include <unistd.h>

enum {
    GRACE_MS = 1000,           /* for a launched command to end by itself, once tracing has */
    READER_PATIENCE_MS = 5000, /* for a stalled reader, after a signal */
    FIXED_WAITS = 4,
};

#define IDLE_PAUSE (20 * MILLISECOND)
/* What a launched command leaves running is traced for this much longer. */
#define AFTERMATH (500 * MILLISECOND)

static void note_signals(struct session *session)
{
    session->interrupted |= signals_take(session->signals);
}

void session_deliver(void *context, const struct event *event)
{
    struct session *session = context;
    if (!session->view->room && !event->at_exit)
        return;
    if (event_is_hit(event) || event->kind == EVENT_SYSCALL)
        session->hits.items[event->probe]++;
    else if (event->kind == EVENT_LOST)
        session->lost += event->lost;
    session->view->operations->event(session->view, event);
}

void session_fit_plan(struct session *session)
{
    while (session->hits.count < session->plan->probes.count)
        vec_push(&session->hits, 0);
    while (session->own_maps.count < session->setup->question->maps.count)
        vec_push(&session->own_maps, (struct tallies){0});
    vec_each (planned, &session->plan->modules)
        session->is_go |= (*planned)->module && (*planned)->module->go;
}

static bool wants_more(const struct session *session)
{
    return session->view->room && !session->output.failure;
}

/* A child made by vfork shares its parent's memory, and so its probes, until it runs another program. */
static bool is_from_target(const struct session *session, const struct vm_record *record)
{
    const struct targets *targets = session->setup->targets;
    if (session->roster->kind != ROSTER_PIDS || record->action >= session->plan->actions.count ||
        !session->plan->actions.items[record->action].module->module)
        return true;
    vec_each (target, &targets->all)
        if ((uint32_t)target->process.pid == record->pid)
            return true;
    return false;
}

static bool consume(void *context, const uint8_t *bytes, size_t size)
{
    struct session *session = context;
    const struct vm_record *record = (const struct vm_record *)bytes;
    if (is_syscall_record(bytes, size)) {
        session->read_up_to = MAX(session->read_up_to, ((const struct syscall_record *)bytes)->time);
        syscalls_consume(&session->syscalls, (const struct syscall_record *)bytes);
    } else if (size >= sizeof *record && is_from_target(session, record)) {
        session->read_up_to = MAX(session->read_up_to, record->time);
        calls_consume(&session->calls, bytes, size);
    }
    return wants_more(session) && (!output_is_full(&session->output) || output_flush(&session->output));
}

/* Hands what has been recorded to the view, as far as the output takes it. True if that was all. */
static bool take_records(struct session *session)
{
    if (session->items.spaces)
        spaces_update(session->items.spaces);
    if (output_is_full(&session->output) && !output_flush(&session->output))
        return false;
    uint64_t now = monotonic_now(), lost = session->operations->lost(session->engine);
    bool complete = session->operations->read(session->engine, (struct record_reader){consume, session});
    if (complete)
        calls_note_lost(&session->calls, lost, now);
    if (session->plan->syscalls)
        syscalls_advance(&session->syscalls, complete ? now : session->read_up_to);
    session->view->operations->advance(session->view, complete ? now : session->read_up_to);
    return complete;
}

static bool catch_up(struct session *session)
{
    const bool complete = take_records(session);
    output_flush(&session->output);
    return complete;
}

/* Sleeps until there may be something to do. False once the last process that was named is gone. */
static bool wait_for_work(struct session *session, struct pollfd *waits, uint64_t pause)
{
    struct targets *targets = session->setup->targets;
    bool stalled = session->output.pending.length > 0, any_left = !targets->all.count;
    waits[0] = (struct pollfd){.fd = session->signals, .events = POLLIN};
    waits[1] = (struct pollfd){.fd = stalled ? -1 : session->engine->wake_fd, .events = POLLIN};
    waits[2] = (struct pollfd){.fd = session->output.fd, .events = stalled ? POLLOUT : 0};
    waits[3] = (struct pollfd){.fd = roster_wake_fd(session->roster), .events = POLLIN};
    for (size_t i = 0; i < targets->all.count; i++)
        waits[FIXED_WAITS + i] = (struct pollfd){
            .fd = targets->all.items[i].exited ? -1 : targets->all.items[i].process.pidfd, .events = POLLIN};
    ppoll(waits, FIXED_WAITS + targets->all.count, &(struct timespec){.tv_nsec = (long)pause}, NULL);
    if (waits[0].revents)
        note_signals(session);
    if (waits[3].revents)
        mapping_feed_rearm(&session->roster->feed);
    if (waits[2].revents & (POLLERR | POLLHUP))
        session->output.failure = EPIPE;
    for (size_t i = 0; i < targets->all.count; i++) {
        struct target *target = &targets->all.items[i];
        if (waits[FIXED_WAITS + i].revents && !target->process.command && !session->setup->quiet)
            say("process %d has exited", target->process.pid);
        target->exited |= waits[FIXED_WAITS + i].revents != 0;
        any_left |= !target->exited;
    }
    return any_left;
}

static bool is_over(const struct session *session)
{
    uint32_t exits = session->setup->question->exit_counter;
    return !wants_more(session) || session->interrupted || session->exiting ||
           (exits && session->operations->counter(session->engine, exits));
}

/* `orphaned_at` is when the last process that was named exited, or 0. */
static bool is_deserted(struct session *session, uint64_t orphaned_at)
{
    const struct targets *targets = session->setup->targets;
    if (targets_are_gone(targets)) {
        if (!session->setup->quiet)
            say("the %s has stopped", targets->mortal);
        return true;
    }
    if (!orphaned_at)
        return false;
    if (session->roster->kind == ROSTER_PIDS || !(session->plan->probes.count || session->plan->waits))
        return true;

    following_step(session, monotonic_now());
    return !session->roster->members.count ||
           (targets_command(targets) && monotonic_now() > orphaned_at + AFTERMATH);
}

static void watch(struct session *session)
{
    const uint64_t deadline =
        session->setup->duration ? session->start + session->setup->duration : UINT64_MAX;
    struct pollfd *waits = allocate_zeroed(FIXED_WAITS + session->setup->targets->all.count, sizeof *waits);
    uint64_t orphaned_at = 0;
    for (uint64_t now; !is_over(session) && (now = monotonic_now()) < deadline;) {
        following_step(session, now);
        now = monotonic_now();
        uint64_t due = effects_run_due(session, now);
        budget_keep(session, now);

        catch_up(session);
        /* While records keep coming, the watermark may never be crossed again, so do not wait for it. */
        bool busy = session->read_up_to + 10 * MILLISECOND > now || budget_needs_watching(session);
        due = MIN(MIN(due, deadline), now + (busy ? MILLISECOND : IDLE_PAUSE));
        now = monotonic_now();
        if (!wait_for_work(session, waits, is_over(session) ? 0 : due - MIN(due, now)) && !orphaned_at)
            orphaned_at = monotonic_now();
        if (is_deserted(session, orphaned_at))
            break;
    }
    free(waits);
}

static void read_the_rest(struct session *session, int patience)
{
    while (wants_more(session) && !catch_up(session))
        output_drain(&session->output, patience, session->signals);
}

static void summarise(struct session *session, double overhead)
{
    const struct plan *plan = session->plan;
    struct probe_summary *probes = allocate_zeroed(plan->probes.count, sizeof *probes);
    vec_each (probe, &plan->probes)
        probes[(*probe)->index] = (struct probe_summary){(*probe)->name, probes_hits(session, *probe),
                                                         probes_watched(session, (*probe)->group)};
    session->view->operations->finish(
        session->view, &(struct run_summary){session->lost, overhead, probes, plan->probes.count,
                                             .late = session->late, .duration = session->end - session->start,
                                             .target_gone = targets_are_gone(session->setup->targets)});
    free(probes);
}

static double overhead_of(struct session *session)
{
    return (double)budget_spent(session) / (double)MAX(session->end - session->start, 1);
}

static bool stop(struct session *session, struct error *error)
{
    session->end = monotonic_now();
    bool sampling = session->setup->sampling;
    if (sampling)
        catch_up(session);
    probes_switch_all(session, false);
    session->operations->detach(session->engine);
    note_signals(session);
    int patience = session->interrupted ? READER_PATIENCE_MS : -1;
    read_the_rest(session, patience);
    if (session->plan->syscalls)
        syscalls_finish(&session->syscalls, session->end);
    bool ok = effects_run_once(session, true, error);
    read_the_rest(session, patience);
    effects_show_final_maps(session);
    summarise(session, overhead_of(session));
    output_drain(&session->output, patience, session->signals);
    return ok;
}

static bool has_only_functions(const struct plan *plan)
{
    vec_each (planned, &plan->modules)
        vec_each (site, &(*planned)->sites)
            if (same(site->purpose, "span end") ||
                (site->function && site->function->point && !is_point(site->function, POINT_INLINED)))
                return false;
    return !plan->kernel_sites.count && !plan->syscalls;
}

static void announce(const struct session *session)
{
    const struct plan *plan = session->plan;
    const struct targets *targets = session->setup->targets;
    const size_t members = session->roster->members.count;
    CLEANUP(text_free) struct text line = {0};
    if (plan->probes.count == 1)
        text_format(&line, " %s", plan->probes.items[0]->name);
    else if (plan->probes.count)
        text_format(&line, " %zu %s", plan->probes.count, has_only_functions(plan) ? "functions" : "probes");
    if (targets->title)
        text_format(&line, " in %s", targets->title);
    else if (targets->all.count == 1)
        text_format(&line, " in process %d (%s)", targets->all.items[0].process.pid,
                    targets->all.items[0].process.path);
    else if (targets->all.count)
        text_format(&line, " in %zu processes", targets->all.count);
    if (session->roster->kind == ROSTER_FAMILY && !targets_command(targets))
        text_format(&line, ", with descendants (%zu so far)", members - MIN(members, targets->all.count));
    else if (targets->title && session->roster->kind != ROSTER_EVERYTHING)
        text_format(&line, " (%zu process%s so far)", members, members == 1 ? "" : "es");
    say("tracing%s", text_string(&line));
}

static void report_gaps(const struct session *session)
{
    bool was_shared = false;
    vec_each (placement, &session->placements)
        was_shared |= placement->was_shared;
    if (session->late)
        say("%lu time%s a process or library ran before its probes were in place%s", session->late,
            session->late == 1 ? "" : "s",
            was_shared ? "; probes had to go by pid, since other processes run the same program" : "");
    if (session->refused > 1)
        say("%lu processes went untraced", session->refused);
    if (session->roster->lost_news && session->placements.count)
        say("processes started faster than glim could hear of them, so more may have run without probes");
}

static void part_with_command(struct session *session, struct process *command, int *status)
{
    size_t left = 0;
    vec_each (member, &session->roster->members)
        left += (*member)->pid != command->pid && procfs_vitals((*member)->pid, &(struct vitals){0});
    if (process_wait(command, GRACE_MS))
        *status = session->exit_status ? session->exit_status : command->status;
    else
        say("process %d runs on, untraced", command->pid);
    if (left && command->reaped && !session->interrupted)
        say("the command left %zu process%s running, now untraced", left, left == 1 ? "" : "es");
}

static void take_leave(struct session *session, int *status)
{
    *status = session->exit_status;
    if (!session->lost && !session->setup->quiet && session->view->room)
        silence_explain(session);
    report_gaps(session);
    if (targets_command(session->setup->targets))
        part_with_command(session, targets_command(session->setup->targets), status);
    effects_report_mishaps(session);
    if (session->lost && session->plan->syscalls)
        say("to lose less, write to a file with -o, or choose fewer calls with -e");
    else if (session->lost && !session->plan->runs_scripts)
        say("to lose less, lower --max-depth, or narrow the trace with --show, --if or --hist");
    CLEANUP(text_free) struct text time = {0};
    duration_write(&time, session->end - session->start);
    if (!session->setup->quiet || session->lost)
        say("%lu event%s, %lu lost, in %s; probes cost about %.1f%% of a core", session->view->events,
            session->view->events == 1 ? "" : "s", session->lost, text_string(&time),
            100 * overhead_of(session));
}

static bool trace(struct session *session, int *status, struct error *error)
{
    const struct session_setup *setup = session->setup;
    struct run_start start = targets_describe(setup->targets, setup->argv);
    start.probe_count = setup->question->probe_count;
    start.style = setup->style;
    session->view->room = setup->count ? setup->count : UINT64_MAX;
    session->view->quiet = setup->quiet;
    session->view->operations->start(session->view, &start);
    session->operations->set_eager(session->engine, setup->sampling != 0);
    if (!effects_run_once(session, false, error))
        return false;
    take_records(session);
    session->start = monotonic_now();
    session->next_sample = session->start + setup->sampling;
    probes_switch_all(session, !session->exiting);
    syscall_watch_seed(session);
    /* Not before: a reader takes the first output for the sign that the probes are on. */
    output_flush(&session->output);
    if (!setup->quiet)
        announce(session);
    vec_each (target, &setup->targets->all)
        if (target->process.command && !process_release(&target->process, error))
            return false;
    watch(session);
    if (!stop(session, error))
        return false;
    if (!session->output.failure || session->output.failure == EPIPE)
        take_leave(session, status);
    return true;
}

static bool open_and_trace(struct session *session, int *status, struct error *error)
{
    following_set_scope(session);
    /* The output is opened last, so that a run that cannot start does not empty an earlier one's file. */
    if (!session->operations->load(session->engine, session->plan, error) ||
        !targets_start(session->setup->targets, error) || !probes_place(session, error) ||
        (targets_command(session->setup->targets) && !signals_allow_launch(session->signals, error)) ||
        !output_open(&session->output, session->setup->showing.output, error))
        return false;
    session->view = showing_view(&session->setup->showing, &session->output);
    bool ok = trace(session, status, error);
    session->view->operations->close(session->view);
    return output_close(&session->output, ok ? error : &(struct error){0}) && ok;
}

bool session_run(const struct session_setup *setup, int *status, struct error *error)
{
    const struct question *question = setup->question;
    struct session session = {
        .setup = setup,
        .plan = setup->plan,
        .engine = setup->engine,
        .operations = setup->engine->operations,
        .signals = signals_catch(error),
        .roster = &setup->targets->roster,
        .due = allocate_zeroed(question->timed.count, sizeof *session.due),
    };
    session_fit_plan(&session);
    item_reader_init(&session.items, setup->plan, question, &setup->targets->files);
    calls_init(&session.calls, setup->plan, (struct event_sink){session_deliver, &session});
    session.calls.items = &session.items;
    session.calls.apply = effects_apply;
    if (setup->plan->syscalls)
        session.syscalls = (struct syscalls){setup->plan->syscalls, session.calls.sink, &session.calls,
                                             .probe = setup->plan->syscall_probe->index};
    bool ok = session.signals >= 0 && open_and_trace(&session, status, error);
    syscalls_free(&session.syscalls);
    table_free(&session.learnt);
    calls_free(&session.calls);
    item_reader_free(&session.items);
    vec_each (tallies, &session.own_maps)
        tallies_free(tallies);
    vec_free(&session.own_maps);
    vec_free(&session.placements);
    table_free(&session.children);
    free(session.due);
    vec_free(&session.hits);
    close_fd(&session.signals);
    return ok;
}
