/* kubectl glim trace, ask, peek, list, syscalls and profile. */
#include "base/clock.h"
#include "base/match.h"
#include "cli/plugin.h"
#include "cli/showing_options.h"
#include "cluster/gather.h"
#include "cluster/merge.h"

static bool check_usage(struct plugin *plugin, struct error *error)
{
    const struct settings *settings = plugin->settings;
    const struct command *command = settings->command;
    if (settings->target.command)
        return fail(error, "the plugin launches no command; it looks at pods that are running");
    if (!plugin_choose_pods(plugin, false, error))
        return false;
    if (command->bit & FOR_ASK)
        return plugin->word_count || settings->script || settings->list ||
               fail(error, "give a script after the pods, with -e SCRIPT or as a file");
    return plugin->word_count || !(command->bit & (FOR_TRACE | FOR_PEEK)) ||
           fail(error, "name the pods, and then what to %s: `kubectl glim %s deploy/NAME main.%s`",
                command->name, command->name, command->bit & FOR_TRACE ? "handle" : "config");
}

static bool pass_words(struct plugin *plugin, struct error *error)
{
    const struct settings *settings = plugin->settings;
    for (size_t i = 0; i < plugin->word_count; i++) {
        const bool is_script = !i && settings->command->bit & FOR_ASK && !settings->script && !settings->list;
        const char *word = is_script ? plugin_send_file(plugin, plugin->words[i], error) : plugin->words[i];
        if (!word)
            return false;
        vec_push(&plugin->remote.words, word);
    }
    return plugin_pass_options(plugin, error);
}

/* What a program holds is the same wherever its image runs. */
static int describe(struct plugin *plugin, struct error *error)
{
    const struct settings *settings = plugin->settings;
    const bool json = settings->json && settings->command->bit & FOR_LIST;
    struct gather_setup setup = {&plugin->kubectl,
                                 &plugin->remote,
                                 &plugin->survey.agents,
                                 .output = settings->output,
                                 settings->argv,
                                 .gets_runs = json,
                                 json};
    if (!survey_first_running(&plugin->survey, error))
        return EXIT_FAILURE;
    if (json)
        vec_push(&plugin->remote.words, "--json");
    vec_each (container, &plugin->survey.containers) {
        bool is_needed = !container->state;
        vec_each (request, &setup.requests)
            is_needed &= !same(request->container->image, container->image) ||
                         !agent_on(&plugin->survey.agents, request->container->node, &(struct error){0});
        if (is_needed)
            vec_push(&setup.requests, (struct request){container, container->source,
                                                       .target = arena_format(
                                                           &plugin->arena, "--container=%s", container->id)});
    }
    const int status = gather_run(&setup, error);
    vec_free(&setup.requests);
    return status;
}

/* Snapshots feed the live views, and are what is left of a node that is lost. */
static int observe(struct plugin *plugin, const struct showing *showing, struct error *error)
{
    const struct settings *settings = plugin->settings;
    const bool samples = settings->command->bit & FOR_PEEK;
    vec_push(&plugin->remote.words, "--json");
    if (settings->command->bit & (FOR_TRACE | FOR_ASK))
        vec_push(&plugin->remote.words,
                 arena_format(
                     &plugin->arena, "--every=%lums",
                     MAX((settings->snapshot_period ? settings->snapshot_period : SECOND) / MILLISECOND, 1)));
    if (samples && settings->web && !settings->every)
        vec_push(&plugin->remote.words, "--every=1s");
    const struct merge_setup setup = {
        &plugin->kubectl, &plugin->choice, &plugin->remote,    showing,
        settings->argv,   settings->style, settings->duration, samples ? 0 : settings->count,
        settings->top,    settings->quiet};
    return merge_run(&setup, &plugin->survey, error);
}

int plugin_observe(const struct settings *settings, struct error *error)
{
    CLEANUP(plugin_close) struct plugin plugin;
    CLEANUP(showing_close) struct showing showing = {0};
    plugin_open(&plugin, settings);
    if (!check_usage(&plugin, error))
        return EXIT_USAGE;
    if (!pass_words(&plugin, error) || !showing_from(settings, NULL, &showing, error) ||
        !survey_take(&plugin.survey, &plugin.choice, &plugin.kubectl, false, &plugin.arena, error))
        return EXIT_FAILURE;
    const int status = settings->command->bit & FOR_LIST || settings->list || settings->explain
                           ? describe(&plugin, error)
                           : observe(&plugin, &showing, error);
    if (status == EXIT_SUCCESS)
        error->text[0] = '\0';
    return status;
}
