/* Each goroutine or thread, a strand, has a list of open calls, each with its frame. A return ends the call
 * with the same frame. Any event also proves that deeper frames on the same stack are gone.
 *
 * Not every call in the list is on one stack: Go calls C, signal handlers have stacks of their own, and so
 * have fibers. Frames on different stacks say nothing about each other. */
#include "event/calls.h"

#include "event/failure.h"

#include "lang/go_runtime.h"
#include "lang/point.h"

enum {
    OPEN_CALL_LIMIT = 1 << 19,
    SEARCH_LIMIT = 4096,
    GAP_MEMORY = 100 * 1000 * 1000, /* nanoseconds */
    /* Frames further apart than this are taken to be on different stacks. */
    STACK_SPAN = 8 * 1024 * 1024,
    FIBER_SPAN = 16 * 1024,
};

struct open_call {
    const struct callee *callee;
    int64_t frame;
    uint64_t id, time;
    uint64_t lost_before, since;
};

struct strand {
    uint64_t key;
    uint32_t pid;
    VEC(struct open_call) open;
};

/* The record in hand. */
struct hit {
    const struct action *action;
    struct strand *strand;
    int64_t frame;
    uint64_t since;
    struct event event; /* what all its events share */
};

void calls_init(struct calls *calls, const struct plan *plan, struct event_sink sink)
{
    *calls = (struct calls){.plan = plan, .sink = sink};
    decoder_init(&calls->decoder, plan);
}

void calls_free(struct calls *calls)
{
    size_t cursor = 0;
    for (struct strand *strand; (strand = table_next(&calls->strands, &cursor));) {
        vec_free(&strand->open);
        free(strand);
    }
    table_free(&calls->strands);
    decoder_free(&calls->decoder);
}

static void report_lost(struct calls *calls, uint64_t count, uint64_t time, const char *reason)
{
    calls->sink.deliver(calls->sink.context,
                        &(struct event){.kind = EVENT_LOST, .time = time, .lost = count, .reason = reason});
}

void calls_note_lost(struct calls *calls, uint64_t total, uint64_t time)
{
    if (total <= calls->lost_in_kernel)
        return;
    report_lost(calls, total - calls->lost_in_kernel, time, "buffer full");
    calls->lost_in_kernel = total;
}

static void drop_strand(struct calls *calls, struct strand *strand)
{
    table_remove(&calls->strands, strand->key);
    vec_free(&strand->open);
    free(strand);
}

/* The most recent strand is kept even when it is empty, since its next call usually comes next. */
static struct strand *strand_for(struct calls *calls, uint64_t key, uint32_t pid)
{
    struct strand *recent = calls->recent;
    if (recent && recent->key == key)
        return recent;
    if (recent && !recent->open.count)
        drop_strand(calls, recent);
    struct strand *strand = table_get(&calls->strands, key);
    if (!strand) {
        strand = allocate_zeroed(1, sizeof *strand);
        strand->key = key;
        strand->pid = pid;
        table_put(&calls->strands, key, strand);
    }
    return calls->recent = strand;
}

/* Process and thread ids have at most 22 bits. Where goroutines' ids can be read, an anonymous owner is one
 * of a thread's own goroutines. Otherwise it is any goroutine, by its address, and moves between threads. */
static uint64_t strand_key(const struct vm_record *record, bool has_ids)
{
    if (!(record->owner & ~VM_OWNER_ANONYMOUS))
        return (uint64_t)record->tid | UINT64_C(1) << 32;
    bool anonymous = record->owner & VM_OWNER_ANONYMOUS;
    return UINT64_C(1) << (anonymous ? 63 : 62) |
           (uint64_t)(anonymous && has_ids ? record->tid : record->pid) << 40 | low_bits(record->owner, 40);
}

void calls_place(const struct calls *calls, struct event *event)
{
    event->strand =
        strand_key(&(struct vm_record){.pid = event->pid, .tid = event->tid, .owner = event->goid}, true);
    const struct strand *strand = calls->open_count ? table_get(&calls->strands, event->strand) : NULL;
    event->depth = strand ? (uint32_t)strand->open.count : 0;
}

static bool on_same_stack(const struct hit *hit, int64_t frame)
{
    if (hit->frame == FRAME_ABOVE_ALL || (hit->frame < 0 && frame < 0))
        return true;
    uint64_t distance =
        frame < hit->frame ? (uint64_t)hit->frame - (uint64_t)frame : (uint64_t)frame - (uint64_t)hit->frame;
    return (hit->frame < 0) == (frame < 0) &&
           distance < (hit->action->module->switches_stacks ? FIBER_SPAN : STACK_SPAN);
}

static void remove_call(struct calls *calls, struct strand *strand, size_t index)
{
    struct open_call *open = strand->open.items;
    memmove(open + index, open + index + 1, (--strand->open.count - index) * sizeof *open);
    calls->open_count--;
}

static void end_call(struct calls *calls, const struct hit *hit, struct strand *strand, size_t index,
                     enum call_exit exit, const struct capture *results)
{
    const struct open_call *call = &strand->open.items[index];
    struct event event = hit->event;
    event.kind = EVENT_RETURN;
    event.strand = strand->key;
    event.id = call->id;
    event.function = call->callee->probe->name;
    event.probe = call->callee->probe->index;
    event.is_go = call->callee->function->language == language_go();
    event.depth = (uint32_t)index;
    event.exit = exit;
    event.duration = event.time - MIN(event.time, call->time);
    event.described = results && results->described;
    event.values = results ? decoder_values(&calls->decoder, results) : NULL;
    event.has_failed = return_is_failure(&event, call->callee, results);
    remove_call(calls, strand, index);
    calls->sink.deliver(calls->sink.context, &event);
}

/* If records were lost or probes were off while a call was open, it may have returned, and nothing can be
 * said.
 */
static void abandon_call(struct calls *calls, const struct hit *hit, size_t index)
{
    const struct open_call *call = &hit->strand->open.items[index];
    if (call->callee->is_span && hit->frame != FRAME_ABOVE_ALL && call->frame != hit->frame)
        return;
    if (call->lost_before != calls->lost_in_kernel || call->since < calls->gaps[call->callee->probe->group])
        remove_call(calls, hit->strand, index);
    else
        end_call(calls, hit, hit->strand, index,
                 hit->action->kind == ACTION_PANIC ? EXIT_PANIC : EXIT_UNWOUND, NULL);
}

/* Ends the calls from `first` on, but for those that may be suspended on another stack. */
static void abandon_from(struct calls *calls, const struct hit *hit, size_t first)
{
    for (size_t index = hit->strand->open.count; index-- > first;)
        if (!hit->action->module->switches_stacks || on_same_stack(hit, hit->strand->open.items[index].frame))
            abandon_call(calls, hit, index);
}

static bool can_jump_to(const struct callee *from, const struct callee *to)
{
    for (size_t i = 1; i < from->body_count; i++)
        if (from->bodies[i]->symbol->address == to->function->symbol->address)
            return true;
    return from == to && from->reenters;
}

static bool is_gone(const struct calls *calls, const struct hit *hit, const struct open_call *call)
{
    if (call->frame != hit->frame || hit->action->kind != ACTION_CALL)
        return call->frame < hit->frame;
    return call->lost_before != calls->lost_in_kernel || call->since != hit->since ||
           !can_jump_to(call->callee, hit->action->callee);
}

/* Ends the calls whose frames this hit shows to be gone. */
static void abandon_deeper(struct calls *calls, const struct hit *hit)
{
    const struct strand *strand = hit->strand;
    bool leaves_other_stacks = hit->action->kind == ACTION_PANIC || hit->action->kind == ACTION_UNWIND;
    size_t first = strand->open.count;
    for (size_t index = first, foreign = 0; index-- > 0 && foreign < SEARCH_LIMIT;) {
        const struct open_call *call = &strand->open.items[index];
        bool comparable = !call->callee->is_span && on_same_stack(hit, call->frame);
        if (comparable && !is_gone(calls, hit, call))
            break;
        /* A jump within C leaves the Go frames below it alone. */
        if (!comparable && call->frame < 0)
            break;
        foreign += !comparable;
        if (comparable || leaves_other_stacks)
            first = index;
    }
    abandon_from(calls, hit, first);
}

/* Spans do not nest: one that starts again was left some other way. */
static void restart_span(struct calls *calls, const struct hit *hit)
{
    for (size_t index = hit->strand->open.count, seen = 0; index-- > 0 && seen++ < SEARCH_LIMIT;)
        if (hit->strand->open.items[index].callee->probe == hit->action->callee->probe)
            return abandon_call(calls, hit, index);
}

static bool is_under_traced_call(const struct calls *calls, const struct strand *strand)
{
    for (size_t index = strand->open.count, levels = 0; index-- > 0 && levels < calls->plan->follow_levels;) {
        const struct callee *callee = strand->open.items[index].callee;
        if (!callee->follows && !callee->is_span)
            return true;
        levels += callee->follows;
    }
    return false;
}

static void describe_hit(struct calls *calls, const struct action *action, struct event *event)
{
    const struct function *function = action->callee->function;
    const struct point *point = action->callee->is_span ? NULL : function->point;
    event->kind = !point || point->kind == POINT_INLINED ? EVENT_CALL
                  : point->kind == POINT_LINE            ? EVENT_LINE
                                                         : EVENT_USDT;
    event->inlined = point && point->kind == POINT_INLINED;
    event->id = event->kind == EVENT_CALL ? ++calls->last_id : 0;
    event->function =
        event->kind == EVENT_LINE && point->within ? point->within : action->callee->probe->name;
    event->probe = action->callee->probe->index;
    event->is_go = function->language == language_go();
    event->file = point ? point->file : NULL;
    event->line = point ? point->line : 0;
    if (action->stack)
        event->stack = stack_read(&calls->items->stacks, calls->items->spaces, &calls->decoder, action);
}

static void begin_call(struct calls *calls, const struct hit *hit)
{
    const struct callee *callee = hit->action->callee;
    struct event event = hit->event;
    if (callee->returns_traced)
        (callee->is_span ? restart_span : abandon_deeper)(calls, hit);
    if (callee->follows && !is_under_traced_call(calls, hit->strand))
        return;
    describe_hit(calls, hit->action, &event);
    event.shows = hit->action->effect != NULL;
    event.described = event.shows || hit->action->arguments->described;

    event.depth = (uint32_t)hit->strand->open.count;
    event.may_return = callee->returns_traced && calls->open_count < OPEN_CALL_LIMIT;
    event.values = event.shows ? items_decode(calls->items, &calls->decoder, hit->action->effect, 0)
                               : decoder_values(&calls->decoder, hit->action->arguments);
    if (event.may_return) {
        vec_push(&hit->strand->open, (struct open_call){callee, hit->frame, event.id, event.time,
                                                        calls->lost_in_kernel, hit->since});
        calls->open_count++;
    }
    calls->sink.deliver(calls->sink.context, &event);
    if (callee->returns_traced && !event.may_return)
        report_lost(calls, 1, event.time, "too many open calls");
}

static const struct ending *ending_of(const struct hit *hit, const struct open_call *call)
{
    for (size_t i = 0;
         call->frame == hit->frame && call->since == hit->since && i < hit->action->ending_count; i++)
        if (hit->action->endings[i].callee == call->callee)
            return &hit->action->endings[i];
    return NULL;
}

/* 1 + the index of the latest call that this hit ends, or 0. */
static size_t find_ended(const struct hit *hit, const struct strand *strand)
{
    for (size_t index = strand->open.count, foreign = 0; index-- > 0 && foreign < SEARCH_LIMIT;) {
        const struct open_call *call = &strand->open.items[index];
        bool comparable = !call->callee->is_span && !hit->action->endings->callee->is_span &&
                          on_same_stack(hit, call->frame);
        if (ending_of(hit, call))
            return index + 1;
        if (comparable && call->frame > hit->frame && !hit->action->module->switches_stacks)
            break;
        foreign += !comparable;
    }
    return 0;
}

/* A chain of tail calls shares one frame, and ends all at once. */
static bool end_calls_in(struct calls *calls, const struct hit *hit, struct strand *strand)
{
    size_t count = find_ended(hit, strand);
    if (!count)
        return false;
    const struct callee *ended = strand->open.items[count - 1].callee;
    for (size_t index = strand->open.count; strand == hit->strand && !ended->is_span && index-- > count;) {
        int64_t frame = strand->open.items[index].frame;
        /* What it jumped to in another file has a record of its own, which may come later. */
        if (frame == hit->frame && can_jump_to(ended, strand->open.items[index].callee))
            continue;
        if (!hit->action->module->switches_stacks || (on_same_stack(hit, frame) && frame <= hit->frame))
            abandon_call(calls, hit, index);
    }
    for (const struct ending *ending; count && (ending = ending_of(hit, &strand->open.items[count - 1]));
         count--)
        end_call(calls, hit, strand, count - 1, ending->results ? EXIT_RETURNED : EXIT_TAIL_CALL,
                 ending->results);
    return true;
}

/* A return without a call began before tracing did, or in a fiber that has moved here from another thread. */
static void end_calls(struct calls *calls, const struct hit *hit)
{
    if (end_calls_in(calls, hit, hit->strand) || !hit->action->module->switches_stacks || hit->frame < 0)
        return;
    size_t cursor = 0;
    for (struct strand *other; (other = table_next(&calls->strands, &cursor));) {
        if (other == hit->strand || other->pid != hit->event.pid || !end_calls_in(calls, hit, other))
            continue;
        if (!other->open.count)
            drop_strand(calls, other);
        return;
    }
}

static void forget_across_gap(struct calls *calls, struct strand *strand)
{
    size_t kept = 0;
    vec_each (call, &strand->open)
        if (call->since >= calls->gaps[call->callee->probe->group] ||
            call->time + GAP_MEMORY > calls->gaps[call->callee->probe->group])
            strand->open.items[kept++] = *call;
    calls->open_count -= strand->open.count - kept;
    strand->open.count = kept;
}

/* The returns of the latest calls may still be waiting to be read, so those stay until a later gap. */
void calls_note_gap(struct calls *calls, uint32_t group, uint64_t time)
{
    VEC(struct strand *) emptied = {0};
    size_t cursor = 0;
    calls->gaps[group] = time;
    for (struct strand *strand; (strand = table_next(&calls->strands, &cursor));) {
        forget_across_gap(calls, strand);
        if (!strand->open.count && strand != calls->recent)
            vec_push(&emptied, strand);
    }
    vec_each (strand, &emptied)
        drop_strand(calls, *strand);
    vec_free(&emptied);
}

/* The kernel has paired this one already. */
static void show_whole_call(struct calls *calls, struct event event, const struct action *action)
{
    const struct effect *effect = action->effect;
    static const enum call_exit exits[] = {[ACTION_RETURN] = EXIT_RETURNED,
                                           [ACTION_TAIL_CALL] = EXIT_TAIL_CALL,
                                           [ACTION_PANIC] = EXIT_PANIC,
                                           [ACTION_UNWIND] = EXIT_UNWOUND};
    const struct action *held = item_reader_recall(calls->items, item_word(&calls->decoder, effect, 1));
    if (!held || !action->callee)
        return report_lost(calls, 1, event.time, "its entry was lost");
    describe_hit(calls, action, &event);
    event.time = item_word(&calls->decoder, effect, 0);
    event.may_return = true;
    event.shows = effect->shows;
    event.described = effect->shows || held->arguments->described;
    event.values = effect->shows ? items_decode(calls->items, &calls->decoder, effect, 3)
                                 : decoder_values(&calls->items->held_decoder, held->arguments);
    calls->sink.deliver(calls->sink.context, &event);
    event.kind = EVENT_RETURN;
    event.stack = NULL;
    event.exit = exits[effect->ending];
    event.duration = item_word(&calls->decoder, effect, 2);
    event.time += event.duration;
    event.described = effect->results && effect->results->described;
    event.values = effect->results ? decoder_values(&calls->decoder, effect->results) : NULL;
    event.has_failed = return_is_failure(&event, action->callee, effect->results);
    calls->sink.deliver(calls->sink.context, &event);
}

static void apply_effect(struct calls *calls, struct hit *hit, bool is_go)
{
    const struct callee *callee = hit->action->callee;
    hit->event.is_go = callee ? callee->function->language == language_go() : is_go;
    hit->event.function = callee ? callee->probe->name : NULL;
    hit->event.probe = callee ? callee->probe->index : 0;
    if (hit->action->effect->kind == EFFECT_WHOLE_CALL)
        show_whole_call(calls, hit->event, hit->action);
    else
        calls->apply(calls->sink.context, hit->action->effect, &hit->event);
}

void calls_consume(struct calls *calls, const uint8_t *bytes, size_t size)
{
    struct vm_record record;
    if (size < sizeof record)
        return;
    memcpy(&record, bytes, sizeof record);
    if (record.action >= calls->plan->actions.count ||
        size < calls->plan->actions.items[record.action].fixed_size)
        return;
    int32_t newly_lost = (int32_t)(record.lost - (uint32_t)calls->lost_in_kernel);
    if (newly_lost > 0)
        calls_note_lost(calls, calls->lost_in_kernel + (uint64_t)newly_lost, record.time);

    const struct action *action = &calls->plan->actions.items[record.action];
    if (action->kind == ACTION_HELD)
        return item_reader_hold(calls->items, bytes, size);
    const struct go_runtime *go = action->module->module ? action->module->module->go : NULL;
    bool has_ids = go && go->layout.known;
    uint64_t key = strand_key(&record, has_ids);
    struct hit hit = {
        .action = action,
        .strand = strand_for(calls, key, record.pid),
        .frame = (int64_t)record.frame,
        .since = record.since,
        .event = {.time = record.time,
                  .pid = record.pid,
                  .tid = record.tid,
                  .strand = key,
                  .has_goid = has_ids && record.owner,
                  .goid = record.owner & VM_OWNER_ANONYMOUS ? 0 : record.owner},
    };
    decoder_start(&calls->decoder, action, bytes, size);
    if (action->kind == ACTION_EFFECT)
        apply_effect(calls, &hit, go != NULL);
    else if (action->kind == ACTION_CALL)
        begin_call(calls, &hit);
    else if (action->kind == ACTION_RETURN || action->kind == ACTION_TAIL_CALL)
        end_calls(calls, &hit);
    else
        abandon_deeper(calls, &hit);
}
