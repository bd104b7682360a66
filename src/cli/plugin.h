/* What the commands of `kubectl glim` have in common. */
#pragma once

#include "cli/options.h"
#include "cluster/connection.h"
#include "cluster/survey.h"

struct plugin {
    const struct settings *settings;
    struct arena arena;
    struct kubectl kubectl;
    struct pod_choice choice;
    const char *const *words; /* those after the pods */
    size_t word_count;
    struct remote_command remote;
    struct survey survey;
};

void plugin_open(struct plugin *plugin, const struct settings *settings);
void plugin_close(struct plugin *plugin);
/* Takes the pods from the first of the words, unless a selector chose them. */
bool plugin_choose_pods(struct plugin *plugin, bool are_optional, struct error *error);
/* Adds the options that are for the nodes to the remote command, with the files that they name. */
bool plugin_pass_options(struct plugin *plugin, struct error *error);
/* Adds a file to those that are sent, and gives its name there. "-" is standard input. NULL if it cannot be
 * read. */
const char *plugin_send_file(struct plugin *plugin, const char *path, struct error *error);

int plugin_observe(const struct settings *settings, struct error *error);
int plugin_flight(const struct settings *settings, struct error *error);
int plugin_exec(const struct settings *settings, struct error *error);
int plugin_apply(const struct settings *settings, struct error *error);
int plugin_status(const struct settings *settings, struct error *error);
int plugin_delete(const struct settings *settings, struct error *error);
