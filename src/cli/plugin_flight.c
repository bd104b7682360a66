#include "base/match.h"
#include "cli/plugin.h"
#include "cluster/gather.h"

static bool check_usage(struct plugin *plugin, const char *action, struct error *error)
{
    if (!is_one_of(action, "start status dump stop"))
        return fail(error, "flight takes one of start, status, dump and stop, and then the pods");
    plugin->words++;
    plugin->word_count--;
    if (!plugin_choose_pods(plugin, false, error))
        return false;
    if (plugin->word_count || plugin->settings->target.command)
        return fail(error, "flight takes nothing after the pods");
    return !plugin->settings->only_previous || same(action, "dump") ||
           fail(error, "--previous goes with `flight dump`");
}

/* A container that has crashed is the present one until it restarts, and the previous one after that. */
static void request_dumps(struct plugin *plugin, const struct container *container,
                          struct gather_setup *setup)
{
    const bool has_previous = *container->previous_id && !same(container->previous_id, container->id),
               wants_present = *container->id && (!plugin->settings->only_previous || container->state);
    if (has_previous && !(wants_present && plugin->settings->only_previous))
        vec_push(&setup->requests,
                 (struct request){container, container->source,
                                  arena_format(&plugin->arena, "--container=%s", container->previous_id),
                                  false});
    if (wants_present)
        vec_push(&setup->requests,
                 (struct request){container, container->source,
                                  arena_format(&plugin->arena, "--container=%s", container->id),
                                  has_previous});
}

static int ask(struct plugin *plugin, const char *action, struct error *error)
{
    const struct settings *settings = plugin->settings;
    const bool dumps = same(action, "dump"), json = settings->json || (dumps && settings->output);
    struct gather_setup setup = {&plugin->kubectl,
                                 &plugin->remote,
                                 &plugin->survey.agents,
                                 .output = settings->output,
                                 settings->argv,
                                 {CLOCK_IN_MICROSECONDS, true},
                                 dumps || (json && same(action, "status")),
                                 json};
    vec_push(&plugin->remote.words, action);
    if (setup.gets_runs)
        vec_push(&plugin->remote.words, "--json");
    if (settings->duration)
        vec_push(&plugin->remote.words, arena_format(&plugin->arena, "--duration=%luns", settings->duration));
    vec_each (container, &plugin->survey.containers) {
        if (dumps)
            request_dumps(plugin, container, &setup);
        else if (*container->node && !container->is_over)
            vec_push(
                &setup.requests,
                (struct request){container,
                                 arena_format(&plugin->arena, "%s/%s", container->namespace, container->pod),
                                 .target = arena_format(&plugin->arena, "--pod=%s", container->uid)});
    }
    int status = EXIT_FAILURE;
    if (setup.requests.count)
        status = gather_run(&setup, error);
    else if (survey_first_running(&plugin->survey, error))
        error_set(error, "no container of %s has ended yet; leave out --previous",
                  pod_choice_title(&plugin->choice, &plugin->arena));
    vec_free(&setup.requests);
    return status;
}

int plugin_flight(const struct settings *settings, struct error *error)
{
    CLEANUP(plugin_close) struct plugin plugin;
    plugin_open(&plugin, settings);
    const char *action = settings->words.count ? settings->words.items[0] : "";
    if (!check_usage(&plugin, action, error))
        return EXIT_USAGE;
    if (!plugin_pass_options(&plugin, error) || !survey_take(&plugin.survey, &plugin.choice, &plugin.kubectl,
                                                             !same(action, "dump"), &plugin.arena, error))
        return EXIT_FAILURE;
    const int status = ask(&plugin, action, error);
    const struct error said = *error;
    if (status == EXIT_SUCCESS)
        error->text[0] = '\0';
    else if (strstr(said.text, "no recording of"))
        error_set(error,
                  "there is no recording of %s; `kubectl glim apply --flight` or `kubectl glim flight start` "
                  "records it from now on",
                  pod_choice_title(&plugin.choice, &plugin.arena));
    return status;
}
