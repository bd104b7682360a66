/* kubectl glim apply, status and delete. */
#include "base/clock.h"
#include "base/match.h"
#include "cli/plugin.h"
#include "cluster/rollout.h"
#include "view/json_view.h"

#define USUAL_LIFETIME "2h"
#define LONGEST_LIFETIME (SECOND * 3600 * 24 * 3650)
#define NAME_CHARACTERS "abcdefghijklmnopqrstuvwxyz0123456789-"

static bool read_manifest(struct plugin *plugin, struct manifest *manifest, struct error *error)
{
    const struct settings *settings = plugin->settings;
    const char *given = settings->lifetime ? settings->lifetime : USUAL_LIFETIME;
    uint64_t lifetime = 0;
    if (!same(given, "off") &&
        (!duration_parse(given, &lifetime) || !lifetime || lifetime > LONGEST_LIFETIME))
        return fail(error, "--ttl takes a time above zero in s, m or h, such as 30m or 72h, or off; not '%s'",
                    given);
    manifest->expires = lifetime ? wall_now() + lifetime : 0;
    manifest->image = settings->image ? settings->image : "glim:" GLIM_VERSION;
    if (manifest->image[strspn(manifest->image, NAME_CHARACTERS "ABCDEFGHIJKLMNOPQRSTUVWXYZ._/:@[]")])
        return fail(error, "--image takes a reference such as REGISTRY/glim:" GLIM_VERSION ", not '%s'",
                    manifest->image);
    if (settings->namespace && settings->namespace[strspn(settings->namespace, NAME_CHARACTERS)])
        return fail(error, "'%s' is not the name of a namespace", settings->namespace);
    if (!plugin_choose_pods(plugin, true, error))
        return false;
    if (plugin->word_count || settings->target.command)
        return fail(error, "apply takes one choice of pods; --selector can cover several kinds");
    return settings->keeps_flight || !(plugin->choice.name || plugin->choice.selector) ||
           fail(error, "the agents serve every pod; choosing pods goes with --flight");
}

static bool print(const struct settings *settings, const struct text *text, struct error *error)
{
    struct output output;
    if (!output_open(&output, settings->output, error))
        return false;
    text_append(&output.pending, text->bytes, text->length);
    return output_close(&output, error);
}

static bool apply(struct plugin *plugin, struct manifest *manifest, struct error *error)
{
    const struct settings *settings = plugin->settings;
    CLEANUP(text_free) struct text yaml = {0};
    if (settings->keeps_flight &&
        !rollout_choose_recorded(manifest, &plugin->choice, settings->dry_run ? NULL : &plugin->kubectl,
                                 &plugin->arena, error))
        return false;
    if (settings->dry_run) {
        manifest_write(&yaml, manifest);
        return print(settings, &yaml, error);
    }
    if (!rollout_apply(manifest, &plugin->kubectl, error))
        return false;
    vec_each (pods, &manifest->recorded)
        say("they keep a flight recorder on the pods %s", *pods);
    if (manifest->expires)
        say("they refuse work after %s; `kubectl glim delete` removes them",
            settings->lifetime ? settings->lifetime : USUAL_LIFETIME);
    return true;
}

static int status_of(bool ok, struct error *error)
{
    if (ok)
        error->text[0] = '\0';
    return ok ? EXIT_SUCCESS : EXIT_FAILURE;
}

int plugin_apply(const struct settings *settings, struct error *error)
{
    CLEANUP(plugin_close) struct plugin plugin;
    struct manifest manifest = {0};
    plugin_open(&plugin, settings);
    if (!read_manifest(&plugin, &manifest, error))
        return EXIT_USAGE;
    const bool ok = apply(&plugin, &manifest, error);
    vec_free(&manifest.recorded);
    return status_of(ok, error);
}

static bool check_bare(const struct settings *settings, struct error *error)
{
    return !(settings->words.count || settings->selector || settings->target.command) ||
           fail(error, "%s takes no pods: it is about all of the agents", settings->command->name);
}

int plugin_status(const struct settings *settings, struct error *error)
{
    CLEANUP(plugin_close) struct plugin plugin;
    CLEANUP(text_free) struct text text = {0};
    uint64_t count = 0;
    plugin_open(&plugin, settings);
    if (!check_bare(settings, error))
        return EXIT_USAGE;
    if (settings->json)
        json_write_start(&text, &(struct run_start){monotonic_now(), wall_now(), .argv = settings->argv});
    if (!rollout_write_status(&text, &plugin.kubectl, settings->json, &count, error))
        return EXIT_FAILURE;
    if (settings->json)
        json_write_summary(&text, count, &(struct run_summary){0});
    return status_of(print(settings, &text, error), error);
}

int plugin_delete(const struct settings *settings, struct error *error)
{
    CLEANUP(plugin_close) struct plugin plugin;
    plugin_open(&plugin, settings);
    return check_bare(settings, error) ? status_of(rollout_delete(&plugin.kubectl, error), error)
                                       : EXIT_USAGE;
}
