/* The tracer's process: its set-up, its loop, and its answers to glim. */
#pragma once

#include "engine/ptrace/protocol.h"

/* For a child that was just forked. When the socket closes, it lets go of every process and ends; or, if they
 * are under the filter, ends after the last of them. */
_Noreturn void tracer_serve(struct shared *shared, int socket, int wake_fd);
