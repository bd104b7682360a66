/* The flight recorders that are running. Each keeps a card in a folder under /run, and holds a lock on it, so
 * the card of one that was killed counts for nothing. */
#pragma once

#include "engine/bpf/syscalls/rings.h"
#include "run/targets.h"

enum {
    CARD_TEXT = 1024,
    CARD_TARGETS = 8,
};

struct recorder_card {
    uint64_t edition; /* of this structure and of the rings */
    pid_t pid;
    struct ring_layout rings;
    uint32_t string_limit;
    uint64_t started; /* on the monotonic clock */
    uint64_t dumps, dumps_skipped;
    char name[CARD_TEXT];     /* may be empty */
    char given[CARD_TEXT];    /* the target as it was written: "--unit web" */
    char resolved[CARD_TEXT]; /* the same, for any way of writing it */
    char dump_folder[CARD_TEXT];
    char trouble[CARD_TEXT]; /* what last went wrong */
    uint32_t target_count;
    struct {
        pid_t pid;
        char path[CARD_TEXT];
        struct build_notes notes;
    } targets[CARD_TARGETS];
    struct limits limits; /* as they were at the start: by a dump, the target may be gone */
};

struct card_list {
    VEC_FIELDS(struct recorder_card);
};

/* A recorder's hold on its card. */
struct registration {
    int fd;
    struct text path;
};

const char *registry_folder(void);
void card_name_target(struct recorder_card *card, const struct target_choice *choice,
                      const struct targets *targets);
/* Fails if a recorder has the card's name or its target. Call registry_leave even then. */
bool registry_enter(struct registration *registration, const struct recorder_card *card, struct error *error);
/* Makes the card known, or brings it up to date. */
void registry_publish(const struct registration *registration, struct recorder_card *card);
void registry_leave(struct registration *registration);

/* Appends the recorders with this name, which may be NULL, and this target, which may be none. */
bool registry_find(const char *name, const struct target_choice *choice, struct card_list *out,
                   struct error *error);
/* Ends a recorder, and waits until it has gone. */
bool registry_stop(const struct recorder_card *card, struct error *error);
