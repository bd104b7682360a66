/* `agent run`: one command for the plugin, kept alive only while the plugin is. */
#pragma once

#include "cluster/agent/sent_files.h"

/* Returns the exit status, having set the error if there is something to say. */
int supervisor_run(char *const *words, const struct sent_files *files, uint64_t expiry, struct error *error);
