/* From records to events: pairs each return with its call, and ends the calls whose frames were abandoned. */
#pragma once

#include "event/decode.h"
#include "event/event.h"

struct calls {
    const struct plan *plan;
    struct event_sink sink;
    struct decoder decoder;
    struct table strands; /* those with open calls */
    struct strand *recent;
    size_t open_count;
    uint64_t last_id;
    uint64_t lost_in_kernel;
    uint64_t cost; /* estimated nanoseconds that the hits so far took from the targets */
};

void calls_init(struct calls *calls, const struct plan *plan, struct event_sink sink);
void calls_free(struct calls *calls);
void calls_consume(struct calls *calls, const uint8_t *bytes, size_t size);
/* Reports the losses that no record has told of yet, given the engine's total. */
void calls_note_lost(struct calls *calls, uint64_t total, uint64_t time);
