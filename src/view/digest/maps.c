/* A digest's maps: those of the run, and those in which it adds up events. */
#include "base/clock.h"
#include "event/json_reader.h"
#include "view/digest/parts.h"
#include "view/strace_line.h"

enum {
    MOST_HEATED = 64, /* maps */
    LATENCY_BITS = 4,
    EVENT_MAP_BYTES = 12 * 1024 * 1024,
};

#define LIVE_STEP (500 * MILLISECOND)
#define LONGEST_LIVE_STEP (4 * SECOND)

static const struct script_map event_maps[EVENT_MAPS] = {
    [OF_CALLS] = {"calls", 1, MAP_LATENCY, .bits = LATENCY_BITS},
    [OF_SYSCALLS] = {"syscalls", 1, MAP_LATENCY, .bits = LATENCY_BITS},
    [OF_HITS] = {"hits", 1, MAP_COUNT, .bits = 0},
};

static size_t add_slot(struct digest *digest, bool is_of_events, size_t index, uint64_t step)
{
    struct digest_slot *slot = vec_push(&digest->slots, (struct digest_slot){is_of_events, .index = index});
    slot->heats.all.step = step;
    slot->heats.all.longest_step = digest->facts.is_live ? LONGEST_LIVE_STEP : UINT64_MAX;
    return digest->slots.count - 1;
}

static bool has_heat(const struct digest *digest, size_t slot, enum map_kind kind)
{
    return digest->recent && slot < MOST_HEATED && kind >= MAP_HIST;
}

struct taking {
    struct digest *digest;
    enum map_kind kind;
    uint64_t time;
    const struct value *saved;
};

static struct digest_slot *slot_of_account(const struct taking *taking, size_t account)
{
    struct digest *digest = taking->digest;
    while (digest->slot_of_account.count <= account)
        vec_push(&digest->slot_of_account, add_slot(digest, false, digest->slot_of_account.count, 0));
    return &digest->slots.items[digest->slot_of_account.items[account]];
}

/* The nearest time of one digit, in milliseconds or above. */
static uint64_t round_period(uint64_t time)
{
    uint64_t unit = MILLISECOND;
    while (time / 10 >= unit)
        unit *= 10;
    return MAX((time + unit / 4) / unit, 1) * unit;
}

/* What an answer adds goes into the middle of the time since the last one. A saved run's columns are as long
 * as the time to its first answer, which is about the period at which it was saved. */
static void note_change(void *context, size_t account, const struct answer_entry *entry, bool is_added,
                        uint64_t since)
{
    const struct taking *taking = context;
    struct digest *digest = taking->digest;
    struct digest_slot *slot = slot_of_account(taking, account);
    if (!has_heat(digest, (size_t)(slot - digest->slots.items), taking->kind))
        return;
    const uint64_t own_time =
                       taking->saved ? MIN(member_number(taking->saved, "ts"), taking->time) : taking->time,
                   gap =
                       since ? taking->time - MIN(since - MIN(since, digest->start), taking->time) : own_time;
    if (!slot->heats.all.step)
        slot->heats.all.step = taking->saved ? round_period(gap) : LIVE_STEP;
    /* Each source is moved to begin with a column, or its answers could fall on their borders. */
    const uint64_t middle =
        taking->time - (taking->time - own_time) % slot->heats.all.step - MIN(gap, own_time) / 2;
    slot->has_history |= since || digest->facts.is_live;
    slot->heated_until = MAX(slot->heated_until, middle);
    heats_add(&slot->heats, middle, taking->kind, entry, is_added);
}

void digest_take_answer(struct digest *digest, const struct event *event, uint64_t time)
{
    struct taking taking = {digest, event->answer->map->kind, time, event->saved};
    ledger_take(&digest->ledger, event,
                taking.kind >= MAP_HIST ? &(struct ledger_listener){note_change, &taking} : NULL);
    for (const struct value *part = event->answer->count ? event->answer->entries->key : NULL; part;
         part = part->next)
        digest->has_stack_keys |= part->kind == VALUE_STACK;
    if (digest->ledger.accounts.count)
        slot_of_account(&taking, digest->ledger.accounts.count - 1);
    if (digest->ledger.refused)
        digest_note_gap(digest, "There were too many maps, so some are left out.");
}

static void count_in(struct digest *digest, enum event_map which, const char *name, struct answer_entry entry,
                     uint64_t time)
{
    const struct script_map *map = &event_maps[which];
    struct book *book = &digest->of_events[which];
    const struct value key = {.kind = VALUE_STRING, .bytes = (const uint8_t *)name, .size = strlen(name)};
    if (!book->all.count)
        digest->slot_of_events[which] =
            add_slot(digest, true, which, digest->facts.is_live ? LIVE_STEP : MILLISECOND);
    entry.key = &key;
    book->limit = EVENT_MAP_BYTES;
    book_add(book, map, &entry);
    if (has_heat(digest, digest->slot_of_events[which], map->kind))
        heats_add(&digest->slots.items[digest->slot_of_events[which]].heats, time, map->kind, &entry, true);
}

static void count_call(struct digest *digest, enum event_map which, const char *name,
                       const struct event *event, struct syscall_outcome outcome, uint64_t time)
{
    const struct script_map *map = &event_maps[which];
    struct bucket bucket =
        answer_bucket(map, answer_bucket_index(map, (int64_t)MIN(event->duration, INT64_MAX)));
    const uint64_t duration = outcome.is_timed ? event->duration : 0;
    bucket.count = 1;
    count_in(digest, which, name,
             (struct answer_entry){.count = 1,
                                   .total = duration,
                                   .buckets = &bucket,
                                   .bucket_count = outcome.is_timed,
                                   .errors = outcome.has_failed,
                                   .longest = duration},
             time);
}

void digest_count_event(struct digest *digest, const struct event *event, uint64_t time)
{
    struct text *name = &digest->scratch;
    name->length = 0;
    if (event->kind == EVENT_RETURN) {
        count_call(digest, OF_CALLS, event->function, event,
                   (struct syscall_outcome){true, true, event->has_failed}, time);
    } else if (event->kind == EVENT_SYSCALL && syscall_outcome_of(event).has_returned) {
        strace_call_name_write(name, event);
        count_call(digest, OF_SYSCALLS, text_string(name), event, syscall_outcome_of(event),
                   time + event->duration);
    } else if (event->kind == EVENT_LINE) {
        text_format(name, "%s:%d", event->file ? basename(event->file) : "", event->line);
        count_in(digest, OF_HITS, text_string(name), (struct answer_entry){.count = 1}, time);
    } else if (event_is_hit(event) && !event->may_return) {
        count_in(digest, OF_HITS, event->function, (struct answer_entry){.count = 1}, time);
    }
}

size_t digest_map_count(const struct digest *digest)
{
    return digest->slots.count;
}

struct digest_map digest_map(const struct digest *digest, size_t index, struct arena *arena)
{
    const struct digest_slot *slot = &digest->slots.items[index];
    struct digest_map map = {.is_of_events = slot->is_of_events};
    if (slot->is_of_events) {
        const struct book *book = &digest->of_events[slot->index];
        map.answer = (struct answer){&event_maps[slot->index], .watched = digest_watched(digest, NULL),
                                     .lacks_keys = book->refused > 0};
        book_answer(book, arena, &map.answer);
    } else {
        map.answer = ledger_total(&digest->ledger, slot->index, arena);
    }
    map.has_sums = !map.answer.lacks_sums;
    return map;
}
