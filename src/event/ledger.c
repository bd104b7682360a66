#include "event/ledger.h"

#include "base/match.h"

enum {
    MOST_ACCOUNTS = 4096
};

/* The last answer of one source. */
struct holding {
    struct book book;
    const char *label; /* of its source, for values that are kept apart */
    uint64_t epoch, time;
    double watched;
};

struct account {
    struct script_map map;
    struct arena arena;
    struct book settled;
    VEC(struct holding) holdings; /* by the index of the source */
    bool lacks_sums;
};

static bool holds_assigned(const struct account *account)
{
    return account->map.kind == MAP_VALUE && account->map.is_assigned;
}

static bool is_account_of(const struct account *account, const struct script_map *map)
{
    return account->map.kind == map->kind && same(account->map.name, map->name) &&
           (account->map.by == map->by || same(account->map.by, map->by));
}

/* The table holds indices plus one. */
static bool find_account(struct ledger *ledger, const struct script_map *map, size_t *index)
{
    uint64_t hash = hash_string(map->name);
    for (; (*index = (uintptr_t)table_get(&ledger->by_name, hash)); hash++)
        if (is_account_of(ledger->accounts.items[--*index], map))
            return true;
    if (ledger->accounts.count == MOST_ACCOUNTS)
        return false;
    *index = ledger->accounts.count;
    struct account *account = *vec_push(&ledger->accounts, allocate_zeroed(1, sizeof *account));
    account->map = *map;
    account->map.name = arena_format(&account->arena, "%s", map->name);
    account->map.by = map->by ? arena_format(&account->arena, "%s", map->by) : NULL;
    table_put(&ledger->by_name, hash, (void *)(uintptr_t)ledger->accounts.count);
    return true;
}

static void add_book(struct book *sum, const struct script_map *map, const struct book *book)
{
    for (size_t i = 0; i < book->all.count; i++)
        book_add(sum, map, book_entry(book, i));
    sum->refused += book->refused;
}

static void settle(struct account *account, struct holding *holding)
{
    if (!account->settled.all.count) {
        book_free(&account->settled);
        account->settled = holding->book;
        holding->book = (struct book){0};
    }
    add_book(&account->settled, &account->map, &holding->book);
    book_free(&holding->book);
}

static const struct value *with_source(struct arena *arena, const struct value *key, const char *source)
{
    struct value *copy = values_copy(arena, key), **end = &copy;
    while (*end)
        end = &(*end)->next;
    *end = arena_copy(
        arena,
        &(struct value){.kind = VALUE_STRING, .bytes = (const uint8_t *)source, .size = strlen(source)},
        sizeof **end);
    return copy;
}

/* Two runs of one host are told apart by their places among the sources. */
static const char *label_for(struct account *account, const struct event *event)
{
    vec_each (other, &account->holdings)
        if (same(other->label, event->source))
            return arena_format(&account->arena, "%s#%u", event->source, event->source_index + 1);
    return arena_format(&account->arena, "%s", event->source);
}

static void hold(struct account *account, struct holding *holding, const struct event *event)
{
    CLEANUP(arena_free) struct arena arena = {0};
    const bool keeps_apart = holds_assigned(account) && event->source && !same(event->source, ALL_SOURCES);
    if (keeps_apart && !holding->label)
        holding->label = label_for(account, event);
    book_free(&holding->book);
    for (size_t i = 0; i < event->answer->count; i++) {
        struct answer_entry entry = event->answer->entries[i];
        arena_reset(&arena);
        entry.key = keeps_apart ? with_source(&arena, entry.key, holding->label) : entry.key;
        book_add(&holding->book, &account->map, &entry);
    }
    holding->epoch = event->answer->epoch;
    holding->time = event->time;
    holding->watched = event->answer->watched;
}

size_t ledger_take(struct ledger *ledger, const struct event *event, const struct ledger_listener *listener)
{
    const struct answer *answer = event->answer;
    size_t index;
    if (!find_account(ledger, answer->map, &index)) {
        ledger->refused++;
        return SIZE_MAX;
    }
    struct account *account = ledger->accounts.items[index];
    while (account->holdings.count <= event->source_index)
        vec_push(&account->holdings, (struct holding){.watched = 1});
    struct holding *holding = &account->holdings.items[event->source_index];
    account->map.is_signed |= answer->map->is_signed;
    account->lacks_sums |= answer->lacks_sums;
    if (answer->epoch != holding->epoch && !holds_assigned(account))
        settle(account, holding);
    for (size_t i = 0; listener && i < holding->book.all.count; i++)
        listener->change(listener->context, index, book_entry(&holding->book, i), false, holding->time);
    for (size_t i = 0; listener && i < answer->count; i++)
        listener->change(listener->context, index, &answer->entries[i], true, holding->time);
    hold(account, holding, event);
    return index;
}

enum map_kind ledger_kind(const struct ledger *ledger, size_t account)
{
    return ledger->accounts.items[account]->map.kind;
}

void ledger_settle(struct ledger *ledger, uint32_t source_index)
{
    vec_each (account, &ledger->accounts)
        if (source_index < (*account)->holdings.count)
            settle(*account, &(*account)->holdings.items[source_index]);
}

struct answer ledger_total(const struct ledger *ledger, size_t index, struct arena *arena)
{
    const struct account *account = ledger->accounts.items[index];
    struct script_map *map = arena_copy(arena, &account->map, sizeof *map);
    struct answer answer = {map, .watched = 1, .lacks_sums = account->lacks_sums};
    CLEANUP(book_free) struct book sum = {0};
    const struct book *only = &account->settled;
    vec_each (holding, &account->holdings) {
        answer.watched = MIN(answer.watched, holding->watched);
        if (!holding->book.all.count)
            continue;
        if (only != &sum && only->all.count) {
            add_book(&sum, map, only);
            only = &sum;
        }
        if (only == &sum)
            add_book(&sum, map, &holding->book);
        else
            only = &holding->book;
    }
    book_answer(only, arena, &answer);
    answer.lacks_keys = only->refused > 0;
    if (!map->id)
        answer_guess_buckets(&answer, map);
    return answer;
}

void ledger_free(struct ledger *ledger)
{
    vec_each (account, &ledger->accounts) {
        vec_each (holding, &(*account)->holdings)
            book_free(&holding->book);
        vec_free(&(*account)->holdings);
        book_free(&(*account)->settled);
        arena_free(&(*account)->arena);
        free(*account);
    }
    vec_free(&ledger->accounts);
    table_free(&ledger->by_name);
}
