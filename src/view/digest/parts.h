/* What the parts of a digest share with each other, and with the page's state. */
#pragma once

#include "event/ledger.h"
#include "view/digest/digest.h"
#include "view/digest/heats.h"
#include "view/digest/journal.h"

enum event_map {
    OF_CALLS,
    OF_SYSCALLS,
    OF_HITS,
    EVENT_MAPS
};

enum {
    TREE_CPU,
    TREE_OFF_CPU,
    TREE_OF_EVENTS,
    TREES
};

struct digest_slot {
    bool is_of_events;
    size_t index; /* an event_map, or an account of the ledger */
    struct heats heats;
    uint64_t heated_until;
    bool has_history; /* some source has given more than one answer */
};

struct digest {
    struct digest_facts facts;
    uint64_t start;
    struct text start_record; /* of a live run, as JSON */
    struct arena arena;
    struct text scratch;

    struct ledger ledger;
    struct book of_events[EVENT_MAPS];
    VEC(struct digest_slot) slots; /* one for each map, in the order of their appearance */
    VEC(size_t) slot_of_account;
    size_t slot_of_events[EVENT_MAPS];
    bool has_stack_keys;
    struct table whole_probes; /* the hashed names of those that were never off */

    struct stack_tree trees[TREES];
    struct journal *recent, *notices; /* NULL unless it is for the page */
    struct slowest slowest;
};

/* A copy that lasts as long as the digest; NULL for NULL. */
const char *digest_keep(struct digest *digest, const char *text);
/* Adds a sentence to the gaps, unless it is there. */
PRINTF_LIKE(2) void digest_note_gap(struct digest *digest, const char *format, ...);
/* Times count from the start of the run. */
void digest_take_answer(struct digest *digest, const struct event *event, uint64_t time);
void digest_count_event(struct digest *digest, const struct event *event, uint64_t time);
void digest_take_sample(struct digest *digest, const struct event *event, uint64_t time);
