/* The bytecode that puts arguments or results into a record. */
#pragma once

#include "plan/routines.h"
#include "plan/vantage.h"

/* One record under construction. It may hold several captures. */
struct record_builder {
    struct routines *routines;
    const struct vantage *vantage;
    uint32_t begin; /* the address of its VM_BEGIN */
    uint32_t size, words_in_begin;
    struct label skipped;
};

/* The record is for the action that is added to the plan next. */
void record_begin(struct record_builder *builder, struct routines *routines, const struct vantage *vantage,
                  uint64_t site);
/* Copies the variables' own bytes. All such copies come before any record_follow. */
struct capture *record_copy(struct record_builder *builder, const struct variables *variables);
/* Captures what they point to. Generic ones take their types from the dictionary in VM_SAVED. */
void record_follow(struct record_builder *builder, const struct variables *variables,
                   const struct capture *capture);
/* Ends the record without sending it. */
void record_seal(struct record_builder *builder);
void record_end(struct record_builder *builder, uint8_t flags);
