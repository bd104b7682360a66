/* The part of limits_read that comes from cgroups, of either version. */
#pragma once

#include "target/limits.h"

void cgroup_limits_add(struct limits *limits, pid_t pid, const char *cgroup);
