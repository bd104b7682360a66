/* The flight recorders that are running. Each keeps a card in a folder under /run, and holds a lock on it, so
 * the card of one that was killed counts for nothing. */
#pragma once

#include "engine/bpf/syscalls/rings.h"
#include "engine/bpf/syscalls/switchboard.h"
#include "run/flight/portrait.h"
#include "run/targets.h"

enum {
    CARD_TEXT = 1024,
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
    char trouble[CARD_TEXT];  /* what last went wrong */
    struct portrait portrait; /* as it was at the start */
    struct switchboard_ids switchboard;
    bool has_containers; /* it is a pod's, with a ring for each */
};

/* After its card, a pod's recorder keeps one of these for each ring. */
struct ring_note {
    uint64_t owner;
    struct portrait portrait;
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
/* Makes the folder that the next two need. */
bool registry_make(struct error *error);
/* Fails if a recorder has the card's name or its target. Call registry_leave even then. */
bool registry_enter(struct registration *registration, const struct recorder_card *card, struct error *error);
/* Waits until no other pod's recorder is starting. The turn lasts until the descriptor is closed; -1 on
 * failure. */
int registry_take_turn(struct error *error);
/* That of the pod's recorder that started last, if any. */
struct switchboard_ids registry_switchboard(void);
/* Makes the card known, or brings it up to date. */
void registry_publish(const struct registration *registration, struct recorder_card *card);
void registry_publish_note(const struct registration *registration, uint32_t ring,
                           const struct ring_note *note);
void registry_leave(struct registration *registration);
/* Removes the cards of recorders that were killed. Not for a recorder, which would lose its lock. */
void registry_sweep(void);

/* Appends the recorders with this name, which may be NULL, and this target, which may be none. */
bool registry_find(const char *name, const struct target_choice *choice, struct card_list *out,
                   struct error *error);
/* Not for the recorder itself, which would lose its lock. */
bool registry_read_note(const struct recorder_card *card, uint32_t ring, struct ring_note *out);
/* Ends a recorder, and waits until it has gone. */
bool registry_stop(const struct recorder_card *card, struct error *error);
