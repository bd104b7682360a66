#include "run/bench/records.h"

#include "base/clock.h"
#include "view/bench/costs.h"

#include <math.h>
#include <sys/wait.h>

struct listing {
    struct arena arena;
    struct value *first, *last;
};

static void add(struct listing *list, const char *name, struct value value)
{
    value.name = name;
    struct value *copy = arena_copy(&list->arena, &value, sizeof value);
    *(list->last ? &list->last->next : &list->first) = copy;
    list->last = copy;
}

static void add_number(struct listing *list, const char *name, uint64_t number)
{
    add(list, name, (struct value){.kind = VALUE_UNSIGNED, .number = number});
}

static void add_absent(struct listing *list, const char *name, enum absence absence)
{
    add(list, name, (struct value){.kind = VALUE_ABSENT, .absence = absence});
}

/* Rounded down to four places. */
static void add_fraction(struct listing *list, const char *name, double number)
{
    add(list, name, (struct value){.kind = VALUE_FLOAT, .real = floor(number * 1e4) / 1e4});
}

static void deliver(struct run_records *records, enum event_kind kind, uint64_t time, struct listing *list)
{
    records->view->operations->event(
        records->view,
        &(struct event){
            .kind = kind, .time = time, .run = records->run, .values = list->first, .described = true});
    arena_free(&list->arena);
}

/* A total can fall back for a moment, while a process passes its share to its parent. */
static double rate(uint64_t *shown, uint64_t total, uint64_t time)
{
    const uint64_t more = total - MIN(total, *shown);
    *shown += more;
    return (double)more / (double)MAX(time, 1);
}

static void show(struct run_records *records, uint64_t began, const struct moment_of_run *now)
{
    static const char *const names[] = {"read_bytes_per_second", "written_bytes_per_second"};
    struct usage *shown = &records->shown.usage;
    const uint64_t time = now->time - MAX(records->shown.time, began);
    struct listing list = {0};
    add_fraction(&list, "cpu", rate(&shown->cpu, now->usage.cpu, time));
    add_number(&list, "memory_bytes", now->usage.memory);
    for (size_t i = TRAFFIC_READ; records->has_traffic && i <= TRAFFIC_WRITTEN; i++)
        add_number(&list, names[i],
                   (uint64_t)(rate(&shown->traffic[i], now->usage.traffic[i], time) * SECOND));
    records->shown.time = now->time;
    deliver(records, EVENT_SAMPLE, now->time, &list);
}

void records_sample(struct run_records *records, uint64_t began, struct moment_of_run now)
{
    if (records->held.time)
        show(records, began, &records->held);
    records->held = now;
}

/* A sliver of time would make a wild rate, so it joins the period before it. */
static void end_timeline(struct run_records *records, uint64_t began, const struct run_cost *cost)
{
    struct moment_of_run end = {cost->ended, cost->total};
    end.usage.memory =
        records->held.time ? records->held.usage.memory : MAX(cost->peak_memory, records->most_memory);
    if (records->held.time && cost->ended > records->held.time + records->period / 2)
        show(records, began, &records->held);
    show(records, began, &end);
}

static void add_counter(struct listing *list, enum counter_kind kind, const struct run_cost *cost)
{
    const struct counter *counter = &cost->counters[kind];
    const char *name = counter_name(kind);
    if (counter->absence && (kind == COUNTER_SWITCHES || kind == COUNTER_FAULTS))
        return add_number(list, name, kind == COUNTER_SWITCHES ? cost->switches : cost->faults);
    if (counter->absence)
        return add_absent(list, name, counter->absence);
    if (counter->is_user_only) {
        add_absent(list, name, NOT_PERMITTED);
        name = arena_format(&list->arena, "user_%s", name);
    }
    add_number(list, name, counter->value);
    if (counter->share < 1)
        add_fraction(list, arena_format(&list->arena, "%s" COUNTED_SHARE, name), counter->share);
}

int run_status(const struct run_cost *cost)
{
    return WIFSIGNALED(cost->status) ? 128 + WTERMSIG(cost->status) : WEXITSTATUS(cost->status);
}

void records_finish(struct run_records *records, uint64_t began, const struct run_cost *cost)
{
    static const char *const traffic[] = {"read_bytes", "written_bytes", "disk_read_bytes",
                                          "disk_written_bytes"};
    struct listing list = {0};
    end_timeline(records, began, cost);
    add_number(&list, "wall_ns", cost->ended - began);
    add_number(&list, "cpu_ns", cost->total.user + cost->total.system);
    add_number(&list, "user_ns", cost->total.user);
    add_number(&list, "system_ns", cost->total.system);
    add_number(&list, "peak_memory_bytes", cost->peak_memory);
    add_number(&list, "peak_total_memory_bytes", MAX(cost->peak_memory, records->most_memory));
    for (size_t i = 0; i < TRAFFIC_KINDS; i++) {
        if (cost->has_traffic)
            add_number(&list, traffic[i], cost->total.traffic[i]);
        else
            add_absent(&list, traffic[i], NOT_SUPPORTED);
    }
    for (enum counter_kind kind = 0; kind < COUNTER_KINDS; kind++)
        add_counter(&list, kind, cost);
    add_number(&list, EXIT_STATUS, (uint64_t)run_status(cost));
    deliver(records, EVENT_COUNTERS, cost->ended, &list);
}
