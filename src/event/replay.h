/* Turns the records of a saved run back into the events that they were. */
#pragma once

#include "base/arena.h"
#include "event/event.h"

/* Runs that share a source have their ids moved this far apart. They stay below 2^53. */
#define REPLAY_ID_SPACING (UINT64_C(1) << 36)

/* Set the first group of fields, and zero the rest. */
struct replay {
    const char *source; /* for records that name none; NULL unless runs are merged */
    uint32_t source_index;
    uint64_t offset;   /* is added to times */
    uint64_t first_id; /* and this to the ids of calls */
    bool has_returns;

    struct arena arena;
    struct call_stack stack;
};

/* The event lasts as long as the record, and until the next call. False if the record is malformed. */
bool replay_event(struct replay *replay, const struct value *record, struct event *event);
void replay_free(struct replay *replay);
