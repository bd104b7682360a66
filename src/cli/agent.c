#include "base/match.h"
#include "cli/options.h"
#include "cluster/agent/pod_pattern.h"
#include "cluster/agent/server.h"
#include "cluster/agent/shell.h"
#include "cluster/agent/supervisor.h"
#include "cluster/agent/terms.h"

static bool check_usage(const struct settings *settings, const char *action, struct error *error)
{
    const bool runs = same(action, "run"), enters = same(action, "shell"), serves = same(action, "serve");
    if (!runs && !enters && !serves)
        return fail(error, "agent takes one of serve, run and shell; see `glim agent --help`");
    if ((settings->sent_files.count && !runs) || (settings->container && !enters) ||
        (settings->recorded_pods.count && !serves))
        return fail(error, "--file goes with `agent run`, --container with shell, and --record with serve");
    if (serves)
        return !settings->target.command || fail(error, "agent serve takes no command");
    return runs ? settings->target.command || fail(error, "agent run needs glim's arguments after --")
                : settings->container || fail(error, "agent shell needs --container ID");
}

static int run_command(const struct settings *settings, uint64_t expiry, struct error *error)
{
    struct sent_files files = {0};
    bool ok = true;
    vec_each (word, &settings->sent_files)
        ok = ok && sent_files_announce(&files, *word, error);
    const int status = ok ? supervisor_run(settings->target.command, &files, expiry, error) : EXIT_USAGE;
    vec_free(&files);
    return status;
}

static int serve(const struct settings *settings, uint64_t expiry, struct error *error)
{
    vec_each (pattern, &settings->recorded_pods)
        if (!pod_pattern_check(*pattern, error))
            return EXIT_USAGE;
    return server_run(settings->recorded_pods.items, settings->recorded_pods.count, expiry, error)
               ? EXIT_SUCCESS
               : EXIT_FAILURE;
}

static int run(const struct settings *settings, struct error *error)
{
    const char *action = settings->words.count == 1 ? settings->words.items[0] : "";
    uint64_t expiry;
    if (!check_usage(settings, action, error))
        return EXIT_USAGE;
    if (!terms_read_expiry(&expiry, error))
        return EXIT_FAILURE;
    if (same(action, "serve"))
        return serve(settings, expiry, error);
    if (!terms_hold(expiry, error))
        return EXIT_FAILURE;
    return same(action, "run") ? run_command(settings, expiry, error)
                               : shell_enter(settings->container, settings->target.command, error);
}

const struct command *command_agent(void)
{
    static const struct command agent = {
        .name = "agent",
        .usage = "glim agent serve [--record NAMESPACE/PODS]...\n"
                 "       glim agent run [--file SIZE:NAME]... -- ARGUMENT...\n"
                 "       glim agent shell --container ID [-- COMMAND...]",
        .description =
            "What `kubectl glim` runs in its DaemonSet. It works until the time in GLIM_EXPIRES.\n\n"
            "  serve  idle, and keep flight recorders on the pods that fit --record\n"
            "  run    run glim until the input ends, has a q, or is silent for 10s\n"
            "  shell  run a shell, or the command, at a container's root",
        .examples = "  glim agent serve --record 'shop/web-*-*'\n",
        .bit = FOR_AGENT,
        .run = run,
    };
    return &agent;
}
