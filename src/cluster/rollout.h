/* Putting the agents on a cluster, looking at them, and taking them off. */
#pragma once

#include "cluster/manifest.h"
#include "cluster/pods.h"

/* Adds the patterns by which agents know the chosen pods, and their successors, from the names alone. A
 * choice by labels needs the cluster; without `kubectl`, which may be NULL, it adds none and says so. */
bool rollout_choose_recorded(struct manifest *manifest, struct pod_choice *choice,
                             const struct kubectl *kubectl, struct arena *arena, struct error *error);
/* Waits until the agents run. */
bool rollout_apply(const struct manifest *manifest, const struct kubectl *kubectl, struct error *error);
/* A table, or `agent` records. It fails if there is no agent. */
bool rollout_write_status(struct text *out, const struct kubectl *kubectl, bool json, uint64_t *count,
                          struct error *error);
/* Waits until they are gone. */
bool rollout_delete(const struct kubectl *kubectl, struct error *error);
