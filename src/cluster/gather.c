#include "cluster/gather.h"

#include "base/clock.h"
#include "base/match.h"
#include "cluster/failures.h"
#include "cluster/pool.h"
#include "run/playback.h"
#include "view/report_view.h"
#include "view/totals_view.h"

#include <fcntl.h>
#include <unistd.h>

struct result {
    const struct request *request;
    struct connection *connection; /* NULL if there is no agent to ask */
    struct error error;
    bool is_good;
};

struct gathering {
    const struct gather_setup *setup;
    struct pool pool;
    VEC(struct result) results;
    VEC(struct saved_run) runs; /* of those that are good */
    struct failures failures;
    struct outcome outcome;
    size_t good_count;
};

static void ask_all(struct gathering *self)
{
    vec_each (request, &self->setup->requests) {
        struct result *result = vec_push(&self->results, (struct result){.request = request});
        const struct agent *agent = agent_on(self->setup->agents, request->container->node, &result->error);
        if (agent)
            result->connection = pool_add(
                &self->pool, &(struct errand){request->source, agent->node, agent->pod, request->target, 0});
    }
    for (bool is_busy = self->pool.all.count; is_busy;) {
        pool_step(&self->pool, SECOND, -1);
        is_busy = false;
        vec_each (connection, &self->pool.all)
            is_busy |= (*connection)->state != CONNECTION_ENDED;
    }
}

static bool open_run(struct gathering *self, struct result *result)
{
    struct connection *connection = result->connection;
    struct saved_run *run = vec_push(&self->runs, (struct saved_run){0});
    saved_run_attach(run, connection->errand.source, fcntl(connection->output, F_DUPFD_CLOEXEC, 0));
    const struct value *start = saved_run_next(run);
    if (start_record_check(start, "what it sent", &result->error)) {
        saved_run_begin(run, start, connection->errand.source, connection->errand.node);
        return true;
    }
    saved_run_close(&self->runs.items[--self->runs.count]);
    return false;
}

static void judge(struct gathering *self, struct result *result)
{
    struct connection *connection = result->connection;
    if (connection && connection->status)
        connection_explain(connection, &result->error);
    if (!connection || connection->status)
        return;
    lseek(connection->output, 0, SEEK_SET);
    result->is_good = !self->setup->gets_runs || open_run(self, result);
    self->good_count += result->is_good;
    table_free(&self->pool.relayed); /* each is about its own container */
    pool_relay(&self->pool, connection);
}

static bool is_excused(const struct gathering *self, const struct result *failed)
{
    vec_each (other, &self->results)
        if (other->is_good && other->request->container == failed->request->container)
            return failed->request->is_optional;
    return false;
}

/* A node could send anything, so it is escaped again. */
static void write_text(struct output *output, struct connection *connection, bool is_labelled)
{
    struct saved_run lines;
    size_t length;
    saved_run_attach(&lines, connection->errand.source, fcntl(connection->output, F_DUPFD_CLOEXEC, 0));
    for (const char *line; (line = saved_run_next_line(&lines, &length));) {
        source_label_write(&output->pending,
                           &(struct event){.source = is_labelled ? connection->errand.source : NULL});
        escape_plain(&output->pending, line);
        text_char(&output->pending, '\n');
        if (output_is_full(output))
            output_drain(output, -1, -1);
    }
    saved_run_close(&lines);
}

static bool show(struct gathering *self, struct error *error)
{
    const struct gather_setup *setup = self->setup;
    struct output output;
    bool ok = true;
    if (!output_open(&output, setup->output, error))
        return false;
    failures_release(&self->failures, &self->outcome);
    if (setup->gets_runs) {
        struct view *view =
            totals_view_new(setup->json ? json_view_new(&output) : report_view_new(&output, 0), false);
        ok = playback_run(self->runs.items, self->runs.count,
                          (struct run_start){.argv = setup->argv, .style = setup->style}, view,
                          &self->outcome, error);
        view->operations->close(view);
    }
    vec_each (result, &self->results)
        if (result->is_good && !setup->gets_runs)
            write_text(&output, result->connection, self->results.count > 1);
    return output_close(&output, ok ? error : &(struct error){0}) && ok;
}

int gather_run(const struct gather_setup *setup, struct error *error)
{
    struct gathering self = {setup, .pool = {setup->kubectl, setup->command, .collects = true}};
    if (!pool_start(&self.pool, error))
        return EXIT_FAILURE;
    ask_all(&self);
    vec_each (result, &self.results)
        judge(&self, result);
    vec_each (result, &self.results)
        if (!result->is_good && !is_excused(&self, result))
            failures_add(&self.failures, result->request->source, result->request->container->node,
                         &result->error, result->connection ? result->connection->status : EXIT_FAILURE);
    const int status = !self.good_count     ? failures_conclude(&self.failures, error)
                       : show(&self, error) ? EXIT_SUCCESS
                                            : EXIT_FAILURE;
    vec_each (run, &self.runs)
        saved_run_close(run);
    vec_free(&self.runs);
    vec_free(&self.results);
    failures_free(&self.failures);
    outcome_free(&self.outcome);
    pool_free(&self.pool);
    return status;
}
