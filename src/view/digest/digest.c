#include "base/match.h"
#include "view/digest/parts.h"
#include "view/json_view.h"

#include <stdarg.h>
#include <stdio.h>

enum {
    MOST_RECENT = 2000,
    MOST_NOTICES = 50,
    MOST_GAPS = 100,
    MOST_THROTTLED = 1000,
    MOST_RUNS = 20000,
    MOST_SOURCES = 2000,
};

struct digest *digest_new(enum digest_use use)
{
    struct digest *digest = allocate_zeroed(1, sizeof *digest);
    digest->facts.is_live = use == DIGEST_LIVE;
    if (use != DIGEST_TOTALS) {
        digest->recent = journal_new(MOST_RECENT);
        digest->notices = journal_new(MOST_NOTICES);
    }
    return digest;
}

void digest_free(struct digest *digest)
{
    struct digest_facts *facts = &digest->facts;
    vec_each (series, &facts->series)
        vec_free(&series->points);
    vec_free(&facts->series);
    vec_free(&facts->sources);
    vec_free(&facts->gaps);
    vec_free(&facts->throttled);
    vec_free(&facts->runs);
    vec_each (slot, &digest->slots)
        heats_free(&slot->heats);
    vec_free(&digest->slots);
    vec_free(&digest->slot_of_account);
    table_free(&digest->whole_probes);
    ledger_free(&digest->ledger);
    for (int i = 0; i < EVENT_MAPS; i++)
        book_free(&digest->of_events[i]);
    for (int i = 0; i < TREES; i++)
        stack_tree_free(&digest->trees[i]);
    journal_free(digest->recent);
    journal_free(digest->notices);
    slowest_free(&digest->slowest);
    text_free(&digest->start_record);
    text_free(&digest->scratch);
    arena_free(&digest->arena);
    free(digest);
}

const struct digest_facts *digest_facts(const struct digest *digest)
{
    return &digest->facts;
}

const char *digest_keep(struct digest *digest, const char *text)
{
    return text ? arena_string(&digest->arena, text, strlen(text)) : NULL;
}

void digest_note_gap(struct digest *digest, const char *format, ...)
{
    char sentence[1024];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(sentence, sizeof sentence, format, arguments);
    va_end(arguments);
    vec_each (gap, &digest->facts.gaps)
        if (same(*gap, sentence))
            return;
    if (digest->facts.gaps.count <= MOST_GAPS)
        vec_push(&digest->facts.gaps, digest->facts.gaps.count < MOST_GAPS
                                          ? digest_keep(digest, sentence)
                                          : "More is missing than is listed here.");
}

static void add_source(struct digest *digest, const struct run_source *source)
{
    if (digest->facts.sources.count == MOST_SOURCES)
        return digest_note_gap(digest, "Only the first %d sources keep their configuration here.",
                               MOST_SOURCES);
    vec_push(&digest->facts.sources,
             (struct run_source){digest_keep(digest, source->name), value_copy(&digest->arena, source->start),
                                 source->offset});
}

void digest_start(struct digest *digest, const struct run_start *start)
{
    digest->start = start->time;
    digest->facts.wall_time = start->wall_time;
    for (size_t i = 0; i < start->source_count; i++)
        add_source(digest, &start->sources[i]);
    if (!start->source_count)
        json_write_start(&digest->start_record, start);
}

/* NULL if there are too many. */
static struct digest_probe *throttled_probe(struct digest *digest, const char *name)
{
    vec_each (probe, &digest->facts.throttled)
        if (same(probe->name, name))
            return probe;
    if (digest->facts.throttled.count == MOST_THROTTLED)
        return NULL;
    return vec_push(&digest->facts.throttled, (struct digest_probe){digest_keep(digest, name), .watched = 1});
}

static void note_throttle(struct digest *digest, const struct event *event)
{
    struct digest_probe *found = throttled_probe(digest, event->function);
    if (!found)
        return;
    found->is_off = !event->armed;
    found->throttles += !event->armed;
}

static void take_counters(struct digest *digest, const struct event *event)
{
    if (digest->facts.runs.count == MOST_RUNS)
        return digest_note_gap(digest, "Only the first %d runs are counted.", MOST_RUNS);
    vec_push(&digest->facts.runs, (struct digest_run){digest_keep(digest, event->source), event->run,
                                                      values_copy(&digest->arena, event->values)});
}

static void take_stack(struct digest *digest, const struct event *event)
{
    const struct weight weight = event->weight;
    struct stack_tree *tree = &digest->trees[event->kind != EVENT_STACK ? TREE_OF_EVENTS
                                             : weight.period            ? TREE_CPU
                                                                        : TREE_OFF_CPU];
    const bool was_whole = !tree->overflowed;
    if (event->kind == EVENT_STACK)
        stack_tree_add_weight(tree, event->stack, weight);
    else
        stack_tree_add(tree, event->stack, 1, 0);
    if (was_whole && tree->overflowed)
        digest_note_gap(digest,
                        "There were too many different stacks, so some end in " STACK_TREE_OVERFLOW ".");
}

static void write_down(struct digest *digest, const struct event *event)
{
    const bool is_notice = event->kind == EVENT_LOST || event->kind == EVENT_THROTTLE;
    if (!digest->recent || event->run || event->kind == EVENT_STACK || event->kind == EVENT_MAP ||
        (event->kind == EVENT_SYSCALL && event->syscall && !event->syscall->description))
        return;
    journal_add(is_notice ? digest->notices : digest->recent, event, digest->start);
    if (event->kind == EVENT_RETURN || event->kind == EVENT_SYSCALL)
        slowest_offer(&digest->slowest, digest->recent, event);
}

void digest_take(struct digest *digest, const struct event *event)
{
    if (event->kind == EVENT_SOURCE_ENDED)
        return ledger_settle(&digest->ledger, event->source_index);
    if (event->kind == EVENT_SOURCE)
        return add_source(digest, &(struct run_source){event->source, event->saved, event->time});
    const uint64_t time = event->time - MIN(event->time, digest->start);
    digest->facts.duration = MAX(digest->facts.duration, time);
    digest->facts.events += event->kind != EVENT_LOST && event->kind != EVENT_THROTTLE &&
                            !(event->kind == EVENT_MAP && event->answer->interim);
    if (event->kind == EVENT_LOST)
        digest->facts.lost += event->lost;
    else if (event->kind == EVENT_THROTTLE)
        note_throttle(digest, event);
    else if (event->kind == EVENT_MAP)
        digest_take_answer(digest, event, time);
    else if (event->kind == EVENT_SAMPLE)
        digest_take_sample(digest, event, time);
    else if (event->kind == EVENT_COUNTERS)
        take_counters(digest, event);
    else
        digest_count_event(digest, event, time);
    if (event->stack && event->kind != EVENT_SYSCALL_PENDING)
        take_stack(digest, event);
    write_down(digest, event);
}

void digest_advance(struct digest *digest, uint64_t time)
{
    digest->facts.duration = MAX(digest->facts.duration, time - MIN(time, digest->start));
}

double digest_watched(const struct digest *digest, const char *name)
{
    double least = 1;
    if (name && table_get(&digest->whole_probes, hash_string(name)))
        return 1;
    vec_each (probe, &digest->facts.throttled) {
        if (same(name, probe->name))
            return probe->watched;
        least = MIN(least, probe->watched);
    }
    return least;
}

static void note_shares(struct digest *digest, const struct run_summary *summary)
{
    for (size_t i = 0; i < summary->probe_count; i++) {
        const struct probe_summary *given = &summary->probes[i];
        struct digest_probe *probe = given->watched < 1 ? throttled_probe(digest, given->name) : NULL;
        if (probe)
            probe->watched = given->watched;
        if (given->watched >= 1)
            table_put(&digest->whole_probes, hash_string(given->name), digest);
    }
}

void digest_finish(struct digest *digest, const struct run_summary *summary)
{
    note_shares(digest, summary);
    digest->facts.probed = summary->duration ? summary->duration : digest->facts.duration;
    digest->facts.has_ended = true;
    digest->facts.lost = MAX(digest->facts.lost, summary->lost);
    digest->facts.overhead = summary->overhead;
    for (size_t i = 0; i < summary->gap_count; i++)
        digest_note_gap(digest, "%s", summary->gaps[i]);
    if (summary->late)
        digest_note_gap(digest, "%lu time%s a process or library ran before its probes were in place.",
                        summary->late, summary->late == 1 ? "" : "s");
}
