/* The totals of maps, from the answers of any number of sources. A zeroed one is empty and ready.
 *
 * An answer holds all that its map has gathered since it was last emptied. So it replaces the last one of its
 * source and epoch, and adds to the rest. */
#pragma once

#include "event/book.h"
#include "event/event.h"

struct ledger {
    VEC(struct account *) accounts; /* one for each name and kind */
    struct table by_name;
    uint64_t refused; /* answers for which there was no more room */
};

/* Is told of the entries that an answer replaces, and then of its own. */
struct ledger_listener {
    void (*change)(void *context, size_t account, const struct answer_entry *entry, bool is_added,
                   uint64_t since);
    void *context;
};

/* Takes an EVENT_MAP, and gives its account, or SIZE_MAX. `listener` may be NULL; its `since` is the time of
 * that source's last answer, or 0. */
size_t ledger_take(struct ledger *ledger, const struct event *event, const struct ledger_listener *listener);
/* Takes a source's answers as final, as when it has ended. That frees their memory. */
void ledger_settle(struct ledger *ledger, uint32_t source_index);
/* Values that were assigned cannot be added, so those of merged runs get their source as a last key. */
struct answer ledger_total(const struct ledger *ledger, size_t index, struct arena *arena);
enum map_kind ledger_kind(const struct ledger *ledger, size_t account);
void ledger_free(struct ledger *ledger);
