#include "cluster/agents.h"

#include "base/clock.h"
#include "base/match.h"
#include "cluster/pods.h"

bool agents_ask(struct query *query, const struct kubectl *kubectl, bool in_background, struct error *error)
{
    return query_start(query, kubectl,
                       WORDS("get", "pods", "-n", AGENT_NAMESPACE, "-l", (AGENT_SELECTOR), "-o", "json"),
                       NULL, in_background, error);
}

static struct agent describe(const struct value *pod)
{
    const struct value *container = member_parts(member(pod, "spec"), "containers"),
                       *metadata = member(pod, "metadata");
    struct agent agent = {
        member_text(metadata, "name"),
        member_text(member(pod, "spec"), "nodeName"),
        member_text(container, "image"),
        member(metadata, "deletionTimestamp")
            ? "Terminating"
            : container_state(pod, member_parts(member(pod, "status"), "containerStatuses")),
        "",
        member_parts(container, "command"),
    };
    for (const struct value *variable = member_parts(container, "env"); variable; variable = variable->next)
        if (same(member_text(variable, "name"), "GLIM_EXPIRES"))
            agent.expires = member_text(variable, "value");
    return agent;
}

void agents_add(const struct value *list, struct agents *out)
{
    for (const struct value *item = member_parts(list, "items"); item; item = item->next)
        if (!same(member_text(item, "kind"), "DaemonSet"))
            vec_push(out, describe(item));
}

bool agents_read(struct query *query, struct arena *arena, struct agents *out, struct error *error)
{
    const struct value *list = query_finish_json(query, arena, error);
    if (!list) {
        advise_on_refusal(error);
        return fail_context(error, "cannot look up glim's agents");
    }
    agents_add(list, out);
    return true;
}

const struct agent *agent_on(const struct agents *agents, const char *node, struct error *error)
{
    const char *state = NULL;
    vec_each (agent, agents) {
        if (same(agent->node, node) && !agent->state)
            return agent;
        state = same(agent->node, node) ? agent->state : state;
    }
    if (!agents->count)
        error_set(error,
                  "this cluster has no glim agent; `kubectl glim apply --image REF` starts one on each node");
    else if (state)
        error_set(error, "the agent on node %s is not running (%s); see `kubectl glim status`", node, state);
    else
        error_set(error,
                  "node %s has no glim agent; see `kubectl glim status`, or run `kubectl glim apply` again",
                  node);
    return NULL;
}

bool agent_has_expired(const struct agent *agent)
{
    return *agent->expires && wall_time_parse(agent->expires) <= wall_now();
}

void advise_on_refusal(struct error *error)
{
    const struct error said = *error;
    if (strcasestr(said.text, "forbidden"))
        error_set(
            error,
            "%s; an administrator can allow it with `kubectl create rolebinding NAME -n " AGENT_NAMESPACE
            " --role " AGENT_ROLE " --user USER`",
            said.text);
}
