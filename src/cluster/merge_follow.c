/* Which containers a merge has streams for: those at its start, and those that restart or are added later. */
#include "base/clock.h"
#include "base/match.h"
#include "cluster/merge_state.h"

enum {
    REST_FOR_WORK = 3 /* a large or slow cluster is asked less often */
};

#define USUAL_PERIOD (5 * SECOND)
#define EAGER_PERIOD SECOND
#define QUERY_PATIENCE (60 * SECOND)

static bool is_new(const struct merge *merge, const struct container *container)
{
    return !container->state && !table_get(&merge->known_ids, hash_string(container->id));
}

static uint64_t time_left(const struct merge *merge, bool is_late)
{
    const uint64_t duration = merge->setup->duration;
    return duration && is_late && merge->view
               ? MAX(duration - MIN(duration, monotonic_now() - merge->start), MILLISECOND)
               : duration;
}

static void add_container(struct merge *merge, const struct container *container, const struct agents *agents,
                          bool is_late)
{
    CLEANUP(text_free) struct text target = {0};
    struct error error = {0};
    const struct agent *agent = agent_on(agents, container->node, &error);
    table_put(&merge->known_ids, hash_string(container->id), merge);
    table_remove(&merge->stopped, hash_string(container->source));
    if (!agent)
        return failures_add(&merge->failures, container->source, "", &error, EXIT_FAILURE);
    text_format(&target, "--container=%s", container->id);
    struct stream *stream = *vec_push(&merge->streams, allocate_zeroed(1, sizeof *stream));
    stream->connection =
        pool_add(&merge->pool, &(struct errand){container->source, container->node, agent->pod,
                                                text_string(&target), time_left(merge, is_late)});
    stream->is_late = is_late;
    stream->replay.source_index = merge->stream_count++;
}

void merge_add_containers(struct merge *merge, const struct survey *survey, bool is_late)
{
    vec_each (container, &survey->containers) {
        if (is_new(merge, container))
            add_container(merge, container, &survey->agents, is_late);
        else if (!is_late && !container->is_over && !merge->setup->quiet)
            say("pod %s is not running (%s); it joins when it is", container->pod,
                container->state ? container->state : "twice chosen");
    }
}

/* A single pod that is gone or finished will not come back. Behind a selector, another may take its place. */
static void forget_the_departed(struct merge *merge)
{
    const struct containers *found = &merge->next.containers;
    if (!merge->setup->choice->selector && (!found->count || found->items->is_over))
        merge->follows = false;
    if (merge->setup->choice->selector && found->count <= merge->streams.count)
        table_free(&merge->stopped);
}

/* True if the agents have to be asked for. */
static bool take_pods(struct merge *merge)
{
    struct error error;
    bool any_new = false;
    if (!pods_read(&merge->query, merge->setup->choice, false, &merge->next.arena, &merge->next.containers,
                   &error)) {
        if (!table_get(&merge->pool.relayed, hash_string(error.text)))
            say("restarts may be missed: %s", error.text);
        table_put(&merge->pool.relayed, hash_string(error.text), merge);
        return false;
    }
    forget_the_departed(merge);
    vec_each (container, &merge->next.containers)
        any_new |= is_new(merge, container);
    return any_new;
}

static void take_answer(struct merge *merge, uint64_t now)
{
    struct error error;
    if (merge->asks_for_agents && agents_read(&merge->query, &merge->next.arena, &merge->next.agents, &error))
        merge_add_containers(merge, &merge->next, true);
    merge->asks_for_agents = !merge->asks_for_agents && take_pods(merge) &&
                             agents_ask(&merge->query, merge->setup->kubectl, true, &error);
    if (merge->asks_for_agents)
        return;
    survey_free(&merge->next);
    merge->ask_at = now + REST_FOR_WORK * MIN(now - merge->asked_at, USUAL_PERIOD) /
                              (merge->stopped.count ? REST_FOR_WORK : 1);
}

void merge_follow(struct merge *merge, uint64_t now)
{
    const uint64_t duration = merge->setup->duration;
    merge->follows &= !merge->pool.is_stopping && !(duration && now - merge->start >= duration);
    if (merge->query.pid && (!merge->follows || now > merge->asked_at + QUERY_PATIENCE)) {
        query_cancel(&merge->query);
        survey_free(&merge->next);
        merge->asks_for_agents = false;
    }
    if (merge->query.pid && query_is_done(&merge->query))
        take_answer(merge, now);
    if (merge->follows && !merge->query.pid &&
        now >= MAX(merge->ask_at, merge->asked_at + (merge->stopped.count ? EAGER_PERIOD : USUAL_PERIOD))) {
        merge->asked_at = now;
        pods_ask(&merge->query, merge->setup->kubectl, merge->setup->choice, true, &(struct error){0});
    }
}
