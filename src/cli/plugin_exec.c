#include "cli/plugin.h"

#include <unistd.h>

static const struct agent *find_agent(struct plugin *plugin, const struct container **container,
                                      struct error *error)
{
    if (!survey_take(&plugin->survey, &plugin->choice, &plugin->kubectl, false, &plugin->arena, error) ||
        !(*container = survey_first_running(&plugin->survey, error)))
        return NULL;
    if (plugin->survey.containers.count > 1)
        say("entering %s, the first of %zu", (*container)->source, plugin->survey.containers.count);
    return agent_on(&plugin->survey.agents, (*container)->node, error);
}

/* Once kubectl has taken this process's place, a refusal could no longer be given its fix. */
static bool may_enter(struct plugin *plugin, const struct agent *agent, struct error *error)
{
    if (kubectl_run(&plugin->kubectl,
                    WORDS("exec", "-n", AGENT_NAMESPACE, agent->pod, "--", "glim", "--version"), "",
                    &plugin->arena, error))
        return true;
    advise_on_refusal(error);
    return false;
}

int plugin_exec(const struct settings *settings, struct error *error)
{
    CLEANUP(plugin_close) struct plugin plugin;
    const struct container *container;
    plugin_open(&plugin, settings);
    if (!plugin_choose_pods(&plugin, false, error))
        return EXIT_USAGE;
    if (plugin.word_count)
        return error_set(error, "put -- before the command, as in `kubectl glim exec POD -- %s`",
                         *plugin.words),
               EXIT_USAGE;
    const struct agent *agent = find_agent(&plugin, &container, error);
    if (!agent || !may_enter(&plugin, agent, error))
        return EXIT_FAILURE;
    struct arguments words = {0};
    arguments_add(&words, WORDS("exec", isatty(STDIN_FILENO) && isatty(STDOUT_FILENO) ? "-it" : "-i", "-n",
                                AGENT_NAMESPACE, agent->pod, "--", "glim", "agent", "shell",
                                "--plugin-version", GLIM_VERSION, "--container", container->id));
    if (settings->target.command) {
        vec_push(&words, "--");
        arguments_add(&words, (const char *const *)settings->target.command);
    }
    vec_push(&words, NULL);
    kubectl_become(&plugin.kubectl, words.items, error);
    vec_free(&words);
    return EXIT_FAILURE;
}
