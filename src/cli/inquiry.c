#include "cli/inquiry.h"

#include "base/match.h"
#include "cli/showing_options.h"
#include "engine/bpf/bpf_engine.h"
#include "engine/ptrace/ptrace_engine.h"
#include "run/prepare.h"
#include "script/parse.h"
#include "view/explain.h"

#define BUDGET_WHEN_ATTACHING 0.10

static bool uses_ptrace(const struct settings *settings)
{
    return same(settings->engine, "ptrace");
}

bool inquiry_open(struct inquiry *inquiry, const struct settings *settings,
                  const struct target_choice *target, struct error *error)
{
    *inquiry = (struct inquiry){.settings = settings};
    plan_init(&inquiry->plan, settings->limits);
    question_init(&inquiry->question);
    inquiry->setup = (struct session_setup){
        .plan = &inquiry->plan,
        .question = &inquiry->question,
        .targets = &inquiry->targets,
        .engine = uses_ptrace(settings) ? ptrace_engine_new() : bpf_engine_new(),
        .argv = settings->argv,
        .duration = settings->duration,
        .count = settings->count,
        .budget = settings->budget >= 0 ? settings->budget
                  : target->command     ? 0
                                        : BUDGET_WHEN_ATTACHING,
        .quiet = settings->quiet,
    };
    inquiry->setup.engine->follows_children = target->command != NULL;
    inquiry->plan.grouped = inquiry->setup.budget > 0;
    inquiry->planner =
        (struct planner){.plan = &inquiry->plan, .options = prepare_options(inquiry->setup.engine)};
    return targets_open(&inquiry->targets, target, error) &&
           showing_from(settings, text_view_new, &inquiry->setup.showing, error);
}

bool inquiry_parse(struct inquiry *inquiry, const char *name, const char *text, const struct node **out,
                   struct error *error)
{
    return !text || (*out = script_parse_expression(&inquiry->plan.arena, name, text, error));
}

static bool report_tracer(struct engine *engine, struct error *error)
{
    if (ptrace_engine_trouble(engine))
        say("%s", ptrace_engine_trouble(engine));
    return ptrace_engine_check(engine, error);
}

bool inquiry_run(struct inquiry *inquiry, struct error *error)
{
    if (!inquiry->settings->explain)
        return session_run(&inquiry->setup, &inquiry->status, error) &&
               (!uses_ptrace(inquiry->settings) || report_tracer(inquiry->setup.engine, error));
    struct output output;
    if (!output_open(&output, inquiry->settings->output, error))
        return false;
    explain_plan(&output.pending, &inquiry->plan, &inquiry->question);
    if (uses_ptrace(inquiry->settings))
        text_add(&output.pending, "\nThese costs are those of BPF. With --engine ptrace a hit stops its "
                                  "thread for tens of microseconds.\n");
    return output_close(&output, error);
}

int inquiry_close(struct inquiry *inquiry, bool ok, struct error *error)
{
    inquiry->setup.engine->operations->close(inquiry->setup.engine);
    showing_close(&inquiry->setup.showing);
    planner_free(&inquiry->planner);
    question_free(&inquiry->question);
    plan_free(&inquiry->plan);
    targets_close(&inquiry->targets);
    if (ok)
        error->text[0] = '\0';
    return ok ? inquiry->status : EXIT_FAILURE;
}
