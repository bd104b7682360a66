/* NAMESPACE/PODS, as `agent serve --record` takes it. PODS is `*` for all; otherwise each `*` in it stands
 * for one or more of the characters from which Kubernetes generates names. */
#pragma once

#include "base/error.h"

bool pod_pattern_check(const char *pattern, struct error *error);
/* Nothing matches the agents' own namespace. */
bool pod_pattern_matches(const char *pattern, const char *namespace, const char *name);
