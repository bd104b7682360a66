/* Single events that the page shows, kept as JSON. */
#pragma once

#include "event/event.h"

/* The latest records: at most `most`, and fewer if they are large. */
struct journal *journal_new(size_t most);
void journal_free(struct journal *journal);
void journal_add(struct journal *journal, const struct event *event, uint64_t start);
/* As a list, oldest first. */
void journal_write(const struct journal *journal, struct text *out);
/* How many came before those. */
uint64_t journal_earlier(const struct journal *journal);

struct slow_call {
    uint64_t duration;
    struct text records;
};

/* The slowest calls. A zeroed one is empty and ready. */
struct slowest {
    VEC(struct slow_call) calls; /* slowest first */
};

/* Offers the event that was last added to the journal, which also supplies its call. */
void slowest_offer(struct slowest *slowest, const struct journal *journal, const struct event *event);
void slowest_write(const struct slowest *slowest, struct text *out);
void slowest_free(struct slowest *slowest);
