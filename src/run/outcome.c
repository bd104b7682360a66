#include "run/outcome.h"

#include "base/match.h"
#include "event/json_reader.h"

#include <stdarg.h>
#include <stdio.h>

/* The table holds indices plus one. */
static struct probe_summary *probe_named(struct outcome *outcome, const char *name)
{
    uint64_t hash = hash_string(name);
    for (uintptr_t found; (found = (uintptr_t)table_get(&outcome->by_name, hash)); hash++)
        if (same(outcome->probes.items[found - 1].name, name))
            return &outcome->probes.items[found - 1];
    table_put(&outcome->by_name, hash, (void *)(uintptr_t)(outcome->probes.count + 1));
    return vec_push(&outcome->probes,
                    (struct probe_summary){arena_format(&outcome->arena, "%s", name), 0, 1});
}

void outcome_add(struct outcome *outcome, const struct value *record, uint64_t lost)
{
    outcome->sum.lost += MAX(lost, member_number(record, "lost"));
    outcome->sum.late += member_number(record, "late");
    outcome->sum.duration += member_number(record, "ns");
    outcome->lacks_duration |= !member_number(record, "ns");
    outcome->sum.overhead = MAX(outcome->sum.overhead, MIN(member_real(record, "overhead", 0), 1e6));
    for (const struct value *saved = member_parts(record, "probes"); saved; saved = saved->next) {
        struct probe_summary *probe = probe_named(outcome, member_text(saved, "probe"));
        probe->hits += member_number(saved, "hits");
        probe->watched = MIN(probe->watched, MAX(member_real(saved, "watched", 1), 0));
    }
    for (const struct value *gap = member_parts(record, "gaps"); gap; gap = gap->next)
        if (gap->kind == VALUE_STRING)
            outcome_note_gap(outcome, "%s", (const char *)gap->bytes);
}

void outcome_note_gap(struct outcome *outcome, const char *format, ...)
{
    char sentence[1024];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(sentence, sizeof sentence, format, arguments);
    va_end(arguments);
    say("%s", sentence);
    vec_push(&outcome->gaps, arena_format(&outcome->arena, "%s", sentence));
}

const struct run_summary *outcome_summary(struct outcome *outcome)
{
    outcome->sum.duration = outcome->lacks_duration ? 0 : outcome->sum.duration;
    outcome->sum.probes = outcome->probes.items;
    outcome->sum.probe_count = outcome->probes.count;
    outcome->sum.gaps = outcome->gaps.items;
    outcome->sum.gap_count = outcome->gaps.count;
    return &outcome->sum;
}

void outcome_free(struct outcome *outcome)
{
    vec_free(&outcome->probes);
    vec_free(&outcome->gaps);
    table_free(&outcome->by_name);
    arena_free(&outcome->arena);
}
