/* Scripts and debug files that the plugin sends ahead of a command, on standard input. */
#pragma once

#include "base/clock.h"
#include "base/vec.h"

/* A plugin that sends no byte for this long is taken to be gone. */
#define PLUGIN_PATIENCE (10 * SECOND)

struct sent_file {
    uint64_t size;
    const char *name;
};

struct sent_files {
    VEC_FIELDS(struct sent_file);
};

/* Appends the file that "SIZE:NAME" announces. */
bool sent_files_announce(struct sent_files *files, const char *word, struct error *error);
/* Reads their bytes, and no more, into the folder. Gives up when `signals` is readable. */
bool sent_files_receive(const struct sent_files *files, int folder, int signals, struct error *error);
