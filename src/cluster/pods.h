/* From what the user named to containers on nodes. */
#pragma once

#include "cluster/kubectl.h"

struct pod_choice {
    const char *namespace, *container; /* NULL for the usual ones */
    const char *kind, *name;           /* as in deploy/web; a pod has no kind */
    const char *selector;              /* once it is resolved, every choice has this or is one pod */
};

/* One container of a chosen pod. An id is "" if there is none. */
struct container {
    const char *namespace, *pod, *name, *source; /* the last is the other three, with slashes */
    const char *uid, *node, *image;
    const char *id, *previous_id;
    const char *state;            /* why it is not running: "Pending", "CrashLoopBackOff"; NULL if it is */
    bool is_over;                 /* its pod will start no more containers */
    const struct value *metadata; /* of its pod */
};

struct containers {
    VEC_FIELDS(struct container);
};

/* Reads POD, KIND/NAME or LABEL=VALUE into the choice. */
bool pod_choice_read(struct pod_choice *choice, struct arena *arena, const char *word, struct error *error);
/* For messages: "pod web-1", "deploy/web". */
const char *pod_choice_title(const struct pod_choice *choice, struct arena *arena);
/* Looks up the selector of a Deployment or the like. */
bool pod_choice_resolve(struct pod_choice *choice, const struct kubectl *kubectl, struct arena *arena,
                        struct error *error);

bool pods_ask(struct query *query, const struct kubectl *kubectl, const struct pod_choice *choice,
              bool in_background, struct error *error);
/* Takes the answer to that. With `any_container`, a pod that has several gives its first. A pod that is gone
 * gives none. */
bool pods_read(struct query *query, const struct pod_choice *choice, bool any_container, struct arena *arena,
               struct containers *out, struct error *error);
/* All three steps. It fails if there is no such pod. */
bool pods_find(struct pod_choice *choice, const struct kubectl *kubectl, bool any_container,
               struct arena *arena, struct containers *out, struct error *error);
/* Why a pod's container, by its status, is not running; NULL if it is. `status` may be NULL. */
const char *container_state(const struct value *pod, const struct value *status);
