#include "view/digest/journal.h"

#include "view/json_view.h"

enum {
    MOST_BYTES = 2 * 1024 * 1024,
    KEPT_ROOM = 2048, /* a place that has more gives it back when its record goes */
    MOST_SLOW = 50,
    LONGEST_SLOW = 64 * 1024,
};

struct place {
    struct text json;
    uint64_t call_id, strand;
};

struct journal {
    size_t most, bytes;
    uint64_t first, end; /* the numbers of the records that are kept */
    struct place places[];
};

struct journal *journal_new(size_t most)
{
    struct journal *journal = allocate_zeroed(1, sizeof *journal + most * sizeof *journal->places);
    journal->most = most;
    return journal;
}

void journal_free(struct journal *journal)
{
    for (size_t i = 0; journal && i < journal->most; i++)
        text_free(&journal->places[i].json);
    free(journal);
}

static const struct place *place_of(const struct journal *journal, uint64_t number)
{
    return &journal->places[number % journal->most];
}

static void drop_oldest(struct journal *journal)
{
    struct text *json = &journal->places[journal->first++ % journal->most].json;
    journal->bytes -= json->length;
    json->length = 0;
    if (json->capacity > KEPT_ROOM)
        text_free(json);
}

void journal_add(struct journal *journal, const struct event *event, uint64_t start)
{
    while (journal->end - journal->first == journal->most || journal->bytes > MOST_BYTES)
        drop_oldest(journal);
    struct place *place = &journal->places[journal->end++ % journal->most];
    json_write_event(&place->json, event, start);
    journal->bytes += --place->json.length; /* without its newline */
    place->call_id = event->id;
    place->strand = event->kind == EVENT_CALL ? event->strand : 0;
}

void journal_write(const struct journal *journal, struct text *out)
{
    text_char(out, '[');
    for (uint64_t number = journal->first; number < journal->end; number++) {
        text_add(out, number > journal->first ? "," : "");
        text_append(out, place_of(journal, number)->json.bytes, place_of(journal, number)->json.length);
    }
    text_char(out, ']');
}

uint64_t journal_earlier(const struct journal *journal)
{
    return journal->first;
}

static const struct text *call_of(const struct journal *journal, const struct event *event)
{
    for (uint64_t number = journal->end; event->kind == EVENT_RETURN && number-- > journal->first;) {
        const struct place *place = place_of(journal, number);
        if (place->strand == event->strand && place->call_id == event->id)
            return place->json.length <= LONGEST_SLOW ? &place->json : NULL;
    }
    return NULL;
}

void slowest_offer(struct slowest *slowest, const struct journal *journal, const struct event *event)
{
    if (slowest->calls.count == MOST_SLOW && event->duration <= vec_last(&slowest->calls)->duration)
        return;
    if (slowest->calls.count == MOST_SLOW)
        text_free(&slowest->calls.items[--slowest->calls.count].records);
    struct slow_call added = {.duration = event->duration};
    const struct text *call = call_of(journal, event), *end = &place_of(journal, journal->end - 1)->json;
    if (call) {
        text_append(&added.records, call->bytes, call->length);
        text_char(&added.records, ',');
    }
    text_append(&added.records, end->bytes, end->length);
    struct slow_call *at = vec_push(&slowest->calls, added);
    for (; at > slowest->calls.items && at[-1].duration < added.duration; at--)
        at[0] = at[-1];
    *at = added;
}

void slowest_write(const struct slowest *slowest, struct text *out)
{
    text_char(out, '[');
    vec_each (call, &slowest->calls) {
        text_add(out, call == slowest->calls.items ? "[" : ",[");
        text_append(out, call->records.bytes, call->records.length);
        text_char(out, ']');
    }
    text_char(out, ']');
}

void slowest_free(struct slowest *slowest)
{
    vec_each (call, &slowest->calls)
        text_free(&call->records);
    vec_free(&slowest->calls);
}
