/* Runs the user's kubectl, with their flags and never through a shell. */
#pragma once

#include "base/vec.h"
#include "event/json_reader.h"

#include <sys/types.h>

struct arguments {
    VEC_FIELDS(const char *);
};

#define WORDS(...) ((const char *const[]){__VA_ARGS__, NULL})

/* `words` ends with a NULL. */
void arguments_add(struct arguments *arguments, const char *const *words);

struct kubectl {
    struct arguments flags;
};

/* A stream of -1 is glim's own. In the background, the terminal's Ctrl-C does not reach it. -1 if it cannot
 * be run. */
pid_t kubectl_start(const struct kubectl *kubectl, const char *const *words, const int streams[3],
                    bool in_background, struct error *error);
/* Replaces this process, or fails. */
bool kubectl_become(const struct kubectl *kubectl, const char *const *words, struct error *error);
/* The line of its messages that says what went wrong, without kubectl's preamble. */
const char *kubectl_complaint(struct arena *arena, const char *messages);

/* A run of kubectl whose output is kept. A zeroed one is not running. */
struct query {
    pid_t pid;
    int output, messages, status;
};

/* `input` may be NULL. */
bool query_start(struct query *query, const struct kubectl *kubectl, const char *const *words,
                 const char *input, bool in_background, struct error *error);
bool query_is_done(struct query *query);
/* Waits, and gives what it printed; NULL if it failed. */
char *query_finish(struct query *query, struct arena *arena, struct error *error);
const struct value *query_finish_json(struct query *query, struct arena *arena, struct error *error);
void query_cancel(struct query *query);

/* Both steps in one. */
char *kubectl_run(const struct kubectl *kubectl, const char *const *words, const char *input,
                  struct arena *arena, struct error *error);
const struct value *kubectl_get(const struct kubectl *kubectl, const char *const *words, struct arena *arena,
                                struct error *error);
