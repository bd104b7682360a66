/* From the bytes of a record to values. */
#pragma once

#include "event/chunks.h"
#include "event/value.h"
#include "plan/plan.h"

struct decoder {
    const struct plan *plan;
    struct arena arena;
    struct chunks chunks;
    const struct plan_module *module;
    const uint8_t *record;
    size_t size;
    const struct root *root;
    size_t values_left; /* bounds the work that corrupt types could cause */
    unsigned nesting;
};

void decoder_init(struct decoder *decoder, const struct plan *plan);
void decoder_free(struct decoder *decoder);
/* Turns to a new record, which ends the life of the values decoded so far. */
void decoder_start(struct decoder *decoder, const struct action *action, const uint8_t *record, size_t size);
/* The capture's values, as a list. They point into the record. */
struct value *decoder_values(struct decoder *decoder, const struct capture *capture);
