#include "cli/options.h"
#include "engine/bpf/bpf_engine.h"
#include "run/prepare.h"
#include "run/session.h"
#include "view/explain.h"

static bool explain(const struct settings *settings, const struct plan *plan, struct error *error)
{
    struct output output;
    if (!output_open(&output, settings->output, error))
        return false;
    explain_plan(&output.pending, plan);
    return output_close(&output, error);
}

static int run(const struct settings *settings, struct error *error)
{
    if (!settings->words.count) {
        error_set(error,
                  "name a function to trace, as in `glim trace -p PID main.handle`; `glim list` shows them");
        return EXIT_USAGE;
    }
    if (!settings_check_target(settings, "-p PID, or -- COMMAND", error))
        return EXIT_USAGE;
    struct targets targets;
    struct plan plan;
    plan_init(&plan, settings->limits);
    struct engine *engine = bpf_engine_new();
    const struct session_setup setup = {&plan,
                                        &targets,
                                        engine,
                                        settings->argv,
                                        settings->output,
                                        settings->json ? json_view_new : text_view_new,
                                        settings->duration,
                                        settings->count};
    int status = EXIT_SUCCESS;
    bool ok = targets_open(&targets, &settings->target, error) &&
              prepare_trace(&plan, &targets, settings->words.items, settings->words.count, !settings->entry,
                            engine, error) &&
              (settings->explain ? explain(settings, &plan, error) : session_run(&setup, &status, error));
    engine->operations->close(engine);
    plan_free(&plan);
    targets_close(&targets);
    if (ok)
        error->text[0] = '\0';
    return ok ? status : EXIT_FAILURE;
}

const struct command *command_trace(void)
{
    static const struct command trace = {
        .name = "trace",
        .question = "What was this called with, what did it return, how long did it take?",
        .usage = "glim trace [OPTION]... FUNCTION... (-p PID | -- COMMAND [ARGUMENT]...)",
        .description = "Shows each call of the functions, with its arguments, results and duration, without "
                       "stopping the\n"
                       "program. A FUNCTION is a source name (main.price), a unique suffix (conn.serve) or a "
                       "glob ('main.*').",
        .examples = "  glim trace -p 1234 main.price\n"
                    "  glim trace -p 1234 -d 10s 'main.*' 'net/http.(*conn).serve'\n"
                    "  glim trace --entry --json -o run.jsonl parse_request -- ./server --port 8080\n",
        .bit = FOR_TRACE,
        .run = run,
    };
    return &trace;
}
