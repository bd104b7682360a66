/* The part of a script that runs in user space: printing, its maps as wholes, and its timers. */
#include "base/clock.h"
#include "run/session_state.h"

enum {
    WORD = 8,
    REST_FOR_WORK = 10,
};

#define REDRAW_PERIOD (500 * MILLISECOND)

/* Copies of the entries of one map. */
struct raw_entries {
    uint32_t id;
    size_t key_size, value_size;
    struct text bytes;
};

static void collect(void *context, const uint8_t *key, const uint8_t *value)
{
    struct raw_entries *entries = context;
    if (load_unsigned(key, 4) != entries->id)
        return;
    text_append(&entries->bytes, key, entries->key_size);
    text_append(&entries->bytes, value, entries->value_size);
}

static void add_entry(struct session *session, const struct map *map, const uint8_t *key,
                      const uint8_t *bytes, struct tallies *tallies)
{
    CLEANUP(arena_free) struct arena arena = {0};
    struct value keys = {0}, value = {0};
    struct tally tally;
    memcpy(&tally, bytes, sizeof tally);
    shape_decode(&session->items, &arena, &map->key, key + WORD, ROLE_MAP_KEY, &keys);
    if (map->public.kind == MAP_VALUE)
        shape_decode(&session->items, &arena, &map->value, bytes, ROLE_MAP_VALUE, &value);
    tallies_add(tallies, keys.first, (uint32_t)load_unsigned(key + 4, 4), tally,
                map->public.kind == MAP_VALUE ? &value : NULL);
}

/* Adds a map's entries to `tallies`, if given, and then does with them what `after` says. */
static void visit_in_kernel(struct session *session, const struct map *map, struct tallies *tallies,
                            enum effect_kind after)
{
    struct raw_entries raw = {
        map->public.id, session->plan->machine_limits.key, session->plan->machine_limits.value, {0}};
    session->operations->map_each(session->engine, collect, &raw);
    for (size_t at = 0; at < raw.bytes.length; at += raw.key_size + raw.value_size) {
        uint8_t *key = (uint8_t *)raw.bytes.bytes + at, *value = key + raw.key_size;
        bool is_entry = load_unsigned(key + 4, 4) != MAP_LENGTH_BUCKET;
        if (after == EFFECT_CLEAR && !session->operations->map_take(session->engine, key, value))
            continue;
        if (tallies && is_entry)
            add_entry(session, map, key, value, tallies);
        if (after == EFFECT_ZERO && is_entry)
            session->operations->map_put(session->engine, key, memset(value, 0, raw.value_size));
    }
    text_free(&raw.bytes);
}

static void visit(struct session *session, const struct map *map, struct event *event, struct answer answer,
                  enum effect_kind after)
{
    CLEANUP(tallies_free) struct tallies snapshot = {0};
    CLEANUP(arena_free) struct arena arena = {0};
    struct tallies *own = &session->own_maps.items[map->public.id - 1];
    struct event last_look = {.time = monotonic_now()};
    answer.epoch = own->epoch;
    answer.ends_epoch = after == EFFECT_CLEAR || after == EFFECT_ZERO;
    if (!event && session->view->snapshot_period && !map->public.is_assigned) {
        event = &last_look;
        answer.interim = true;
    }
    if (!map->in_user_space)
        visit_in_kernel(session, map, event ? &snapshot : NULL, after);
    if (event) {
        tallies_answer(map->in_user_space ? own : &snapshot, &arena, &map->public, &answer);
        answer.watched = 1;
        vec_each (feeder, &map->feeders)
            answer.watched = MIN(answer.watched, probes_watched(session, (*feeder)->group));
        event->kind = EVENT_MAP;
        event->answer = &answer;
        event->is_go = session->is_go;
        session_deliver(session, event);
        event->answer = NULL;
    }
    if (after == EFFECT_CLEAR)
        tallies_free(own);
    else if (after == EFFECT_ZERO)
        tallies_zero(own);
    own->epoch = answer.epoch + answer.ends_epoch;
}

static void tally(struct session *session, const struct effect *effect)
{
    struct decoder *decoder = &session->calls.decoder;
    uint64_t amount = item_word(decoder, effect, 1);
    session->dropped_keys +=
        !tallies_add(&session->own_maps.items[effect->map->public.id - 1],
                     items_decode(&session->items, decoder, effect, 2),
                     (uint32_t)item_word(decoder, effect, 0), (struct tally){amount, 1, amount}, NULL);
}

static void print(struct session *session, const struct effect *effect, struct event *event)
{
    static const enum event_kind kinds[] = {[EFFECT_PRINTF] = EVENT_PRINTF,
                                            [EFFECT_PRINT] = EVENT_PRINT,
                                            [EFFECT_TIME] = EVENT_TIME,
                                            [EFFECT_JOIN] = EVENT_JOIN,
                                            [EFFECT_SAMPLE] = EVENT_SAMPLE};
    struct decoder *decoder = &session->calls.decoder;
    struct effect shown = *effect;
    if (effect->kind == EFFECT_JOIN)
        shown.items.count = 1 + MIN(item_word(decoder, effect, 0), effect->items.count - 1);
    event->kind = kinds[effect->kind];
    event->values = items_decode(&session->items, decoder, &shown, effect->kind == EFFECT_JOIN);
    event->format = effect->kind == EFFECT_TIME ? format_time(&decoder->arena, effect->format,
                                                              wall_now() - monotonic_now() + event->time)
                                                : effect->format;
    session_deliver(session, event);
}

/* Hits go on until the probes are off, but only the first is a period's sample. */
static void take_sample(struct session *session, const struct effect *effect, struct event *event)
{
    uint32_t group = session->plan->probes.items[event->probe]->group;
    if (!session->groups[group].on || event->time < session->groups[group].since)
        return;
    for (uint32_t other = 1; other < GROUP_LIMIT; other++)
        if (session->groups[other].on && !session->end)
            probes_disarm(session, other);
    print(session, effect, event);
}

void effects_apply(void *context, const struct effect *effect, struct event *event)
{
    struct session *session = context;
    if (session->exiting && !session->ending && effect->kind != EFFECT_TALLY)
        return;
    if (effect->kind == EFFECT_TALLY) {
        tally(session, effect);
    } else if (effect->kind == EFFECT_EXIT) {
        session->exiting = true;
        session->ending = false;
        session->exit_status = (int)(item_word(&session->calls.decoder, effect, 0) & 0xff);
    } else if (effect->kind == EFFECT_PRINT_MAP) {
        visit(session, effect->map, event, (struct answer){.top = effect->top, .divisor = effect->divisor},
              effect->then_clears ? EFFECT_CLEAR : EFFECT_PRINT_MAP);
    } else if (effect->map) {
        visit(session, effect->map, NULL, (struct answer){0}, effect->kind);
    } else {
        (effect->kind == EFFECT_SAMPLE ? take_sample : print)(session, effect, event);
    }
}

bool effects_run_once(struct session *session, bool at_end, struct error *error)
{
    session->ending = at_end;
    vec_each (timed, &session->setup->question->timed)
        if (!timed->period && timed->at_end == at_end &&
            !session->operations->run(session->engine, timed->pc, error))
            return false;
    return at_end || !session->plan->runs_directly ||
           !session->operations->counter(session->engine, VM_COUNTER_UNFINISHED) ||
           fail(error, "begin was stopped after %d steps, the most that one hit may take; shorten its loops",
                VM_STEP_LIMIT);
}

void effects_note_gap(struct session *session, uint32_t group)
{
    vec_each (map, &session->setup->question->maps) {
        bool is_fed = false;
        vec_each (feeder, &(*map)->feeders)
            is_fed |= (*feeder)->group == group;
        if (is_fed && (*map)->is_transient)
            visit(session, *map, NULL, (struct answer){0}, EFFECT_CLEAR);
    }
}

static int by_name(const void *left, const void *right)
{
    return strcmp((*(const struct map *const *)left)->public.name,
                  (*(const struct map *const *)right)->public.name);
}

static void show_maps(struct session *session, bool interim)
{
    VEC(const struct map *) maps = {0};
    vec_each (map, &session->setup->question->maps)
        if (!interim || (*map)->public.kind == MAP_LATENCY || session->view->snapshot_period)
            vec_push(&maps, *map);
    vec_sort(&maps, by_name);
    const uint64_t now = monotonic_now();
    vec_each (map, &maps)
        visit(session, *map, &(struct event){.time = now, .at_exit = !interim},
              (struct answer){.interim = interim}, EFFECT_PRINT_MAP);
    vec_free(&maps);
}

/* Returns when that is next due. A stalled reader gets no snapshots to catch up on. */
static uint64_t redraw_if_due(struct session *session, uint64_t now)
{
    const uint64_t period = session->view->snapshot_period ? session->view->snapshot_period
                            : session->output.is_terminal  ? REDRAW_PERIOD
                                                           : 0;
    if (!period)
        return UINT64_MAX;
    session->redraw_due = session->redraw_due ? session->redraw_due : session->start + period;
    if (now < session->redraw_due)
        return session->redraw_due;
    if (!output_is_full(&session->output))
        show_maps(session, true);
    /* Large maps are read less often, so that most of the time is left for events. */
    const uint64_t earliest = now + REST_FOR_WORK * (monotonic_now() - now);
    return session->redraw_due += (earliest - session->redraw_due) / period * period + period;
}

uint64_t effects_run_due(struct session *session, uint64_t now)
{
    const struct question *question = session->setup->question;
    uint64_t next = UINT64_MAX;
    struct error error;
    for (size_t i = 0; i < question->timed.count; i++) {
        uint64_t period = question->timed.items[i].period, *due = &session->due[i];
        if (!period)
            continue;
        *due = *due ? *due : session->start + period;
        if (now >= *due) {
            *due += (now - *due) / period * period + period;
            if (!session->operations->run(session->engine, question->timed.items[i].pc, &error))
                say("%s: %s", question->timed.items[i].name, error.text);
        }
        next = MIN(next, *due);
    }
    return MIN(next, redraw_if_due(session, now));
}

void effects_show_final_maps(struct session *session)
{
    show_maps(session, false);
}

static void report(const char *position, const char *what, uint64_t count)
{
    if (count)
        say("%s%s%s, %lu time%s", position ? position : "", position ? ": " : "", what, count,
            count == 1 ? "" : "s");
}

void effects_report_mishaps(const struct session *session)
{
    vec_each (mishap, &session->setup->question->mishaps)
        report(mishap->position, mishap->what,
               session->operations->counter(session->engine, mishap->counter));
    report(NULL, "a map with stacks or deep values as keys is full, so an update was lost",
           session->dropped_keys);
    if (session->plan->runs_scripts)
        report(NULL, "a hit took too many steps and was stopped; check the script's loops",
               session->operations->counter(session->engine, VM_COUNTER_UNFINISHED));
}
