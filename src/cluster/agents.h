/* The pods of glim's own DaemonSet. */
#pragma once

#include "cluster/kubectl.h"

#define AGENT_NAMESPACE "glim-system"
#define AGENT_LABEL "app.kubernetes.io/name"
#define AGENT_SELECTOR AGENT_LABEL "=glim"
#define AGENT_ROLE "glim-user"

struct agent {
    const char *pod, *node, *image;
    const char *state;   /* why it is not running; NULL if it is */
    const char *expires; /* in RFC 3339, or "" */
    const struct value *command;
};

struct agents {
    VEC_FIELDS(struct agent);
};

bool agents_ask(struct query *query, const struct kubectl *kubectl, bool in_background, struct error *error);
bool agents_read(struct query *query, struct arena *arena, struct agents *out, struct error *error);
/* Appends the pods among a list of objects. */
void agents_add(const struct value *list, struct agents *out);
/* The node's agent, or NULL if it has none that runs. */
const struct agent *agent_on(const struct agents *agents, const char *node, struct error *error);
bool agent_has_expired(const struct agent *agent);
/* If kubectl's complaint is a refusal, adds how to get the right. */
void advise_on_refusal(struct error *error);
