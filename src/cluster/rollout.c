#include "cluster/rollout.h"

#include "base/clock.h"
#include "base/match.h"
#include "cluster/agents.h"
#include "view/json.h"
#include "view/output.h"

#include <poll.h>

enum {
    LOOK_PERIOD_MS = 1000
};

#define PATIENCE (180 * SECOND)

/* A pod that a controller made is named for that, with a generated ending; one of a Deployment has two. */
static const char *pattern_for(struct arena *arena, const struct container *container)
{
    const char *stem = member_text(container->metadata, "generateName"),
               *hash = member_text(member(container->metadata, "labels"), "pod-template-hash");
    const char *ending = arena_format(arena, "-%s-", hash);
    if (!*stem || !starts_with(container->pod, stem))
        return arena_format(arena, "%s/%s", container->namespace, container->pod);
    if (*hash && ends_with(stem, ending))
        return arena_format(arena, "%s/%.*s-*-*", container->namespace, (int)(strlen(stem) - strlen(ending)),
                            stem);
    return arena_format(arena, "%s/%s*", container->namespace, stem);
}

static const char *ending_for(const char *kind)
{
    if (!kind)
        return "";
    if (is_one_of(kind, "deploy deployment deployments deployment.apps deployments.apps"))
        return "-*-*";
    return is_one_of(
               kind,
               "sts statefulset statefulsets ds daemonset daemonsets rs replicaset replicasets job jobs")
               ? "-*"
               : NULL;
}

static void add_once(struct arguments *patterns, const char *pattern)
{
    vec_each (known, patterns)
        if (same(*known, pattern))
            return;
    vec_push(patterns, pattern);
}

static const char *namespace_of(const struct pod_choice *choice, const struct kubectl *kubectl,
                                struct arena *arena, struct error *error)
{
    if (choice->namespace || !kubectl)
        return choice->namespace ? choice->namespace : "default";
    const struct value *settings =
        kubectl_get(kubectl, WORDS("config", "view", "--minify", "-o", "json"), arena, error);
    const char *namespace = member_text(member(member_parts(settings, "contexts"), "context"), "namespace");
    return *namespace ? namespace : "default";
}

bool rollout_choose_recorded(struct manifest *manifest, struct pod_choice *choice,
                             const struct kubectl *kubectl, struct arena *arena, struct error *error)
{
    if (!choice->selector && (!choice->name || (ending_for(choice->kind) && (!kubectl || choice->kind)))) {
        vec_push(&manifest->recorded,
                 arena_format(arena, "%s/%s%s", namespace_of(choice, kubectl, arena, error),
                              choice->name ? choice->name : "*", ending_for(choice->kind)));
        return !kubectl || pod_choice_resolve(choice, kubectl, arena, error);
    }
    if (!kubectl) {
        say("agents know pods by their names, and only the cluster can say which %s has, so this manifest "
            "records none; give deploy/NAME instead",
            pod_choice_title(choice, arena));
        return true;
    }
    struct containers found = {0};
    const bool ok = pods_find(choice, kubectl, true, arena, &found, error);
    vec_each (container, &found)
        add_once(&manifest->recorded,
                 choice->selector ? pattern_for(arena, container)
                                  : arena_format(arena, "%s/%s", container->namespace, container->pod));
    vec_free(&found);
    return ok;
}

struct progress {
    uint64_t wanted, running;
    bool is_current; /* the controller has seen the manifest, and replaced every older agent */
    const struct agent *stuck;
};

static struct progress progress_of(const struct value *list, const struct agents *agents, const char *image)
{
    struct progress progress = {0};
    for (const struct value *item = member_parts(list, "items"); item; item = item->next) {
        const struct value *status = member(item, "status");
        if (!same(member_text(item, "kind"), "DaemonSet"))
            continue;
        progress.wanted = member_number(status, "desiredNumberScheduled");
        progress.is_current = member_number(status, "observedGeneration") >=
                                  member_number(member(item, "metadata"), "generation") &&
                              member_number(status, "updatedNumberScheduled") >= progress.wanted;
    }
    vec_each (agent, agents) {
        progress.running += !agent->state;
        if (agent->state && same(agent->image, image) &&
            is_one_of(agent->state, "ErrImagePull ImagePullBackOff ErrImageNeverPull InvalidImageName "
                                    "CrashLoopBackOff CreateContainerError RunContainerError"))
            progress.stuck = agent;
    }
    return progress;
}

/* Sets *is_done, and is false, if waiting longer would not help. */
static bool look(const struct manifest *manifest, const struct kubectl *kubectl, bool is_last, bool *is_done,
                 struct error *error)
{
    CLEANUP(arena_free) struct arena arena = {0};
    struct agents agents = {0};
    const struct value *list = kubectl_get(
        kubectl, WORDS("get", "daemonsets,pods", "-n", AGENT_NAMESPACE, "-l", (AGENT_SELECTOR), "-o", "json"),
        &arena, error);
    agents_add(list, &agents);
    const struct progress progress = progress_of(list, &agents, manifest->image);
    const bool is_ready = progress.is_current && progress.wanted && progress.running >= progress.wanted,
               is_stuck = progress.is_current && progress.stuck;
    *is_done = is_ready || is_stuck || is_last || !list;
    if (is_ready)
        say("agents run on %lu node%s", progress.running, progress.running == 1 ? "" : "s");
    else if (!list)
        say("the manifest is applied, but its agents cannot be watched (%s); see `kubectl glim status`",
            error->text);
    else if (is_stuck && strstr(progress.stuck->state, "Image"))
        error_set(error,
                  "node %s cannot get the image %s (%s); push glim's image to your registry, and apply again "
                  "with --image",
                  progress.stuck->node, manifest->image, progress.stuck->state);
    else if (is_stuck)
        error_set(error,
                  "the agent on node %s does not start (%s); see `kubectl describe pod -n " AGENT_NAMESPACE
                  " %s`",
                  progress.stuck->node, progress.stuck->state, progress.stuck->pod);
    else
        error_set(error,
                  "only %lu of %lu agents run so far; see `kubectl glim status` and `kubectl describe "
                  "daemonset -n " AGENT_NAMESPACE "`",
                  progress.running, progress.wanted);
    vec_free(&agents);
    return is_ready || !list;
}

bool rollout_apply(const struct manifest *manifest, const struct kubectl *kubectl, struct error *error)
{
    CLEANUP(text_free) struct text yaml = {0};
    CLEANUP(arena_free) struct arena arena = {0};
    manifest_write(&yaml, manifest);
    /* A cluster before 1.30 does not know appArmorProfile, and would refuse the whole for that. */
    if (!kubectl_run(kubectl, WORDS("apply", "--validate=false", "-f", "-"), text_string(&yaml), &arena,
                     error))
        return fail_context(error, "cannot apply the manifest, which --dry-run prints for whoever may");
    say("applied to namespace " AGENT_NAMESPACE "; waiting for the agents");
    const uint64_t deadline = monotonic_now() + PATIENCE;
    for (bool is_done;; poll(NULL, 0, LOOK_PERIOD_MS)) {
        const bool ok = look(manifest, kubectl, monotonic_now() > deadline, &is_done, error);
        if (is_done)
            return ok;
    }
}

static void write_agent(struct text *out, const struct agent *agent, bool json, int node_width)
{
    CLEANUP(text_free) struct text line = {0}, recorded = {0};
    const char *state = agent->state ? agent->state : agent_has_expired(agent) ? "Expired" : "Ready";
    for (const struct value *word = agent->command; word; word = word->next)
        if (word->kind == VALUE_STRING && strchr((const char *)word->bytes, '/'))
            text_format(&recorded, "%s%s", recorded.length ? " " : "", (const char *)word->bytes);
    if (!json) {
        text_format(&line, "%-*s  %-10s  %-17s  %-20s  %s%s%s", node_width, *agent->node ? agent->node : "-",
                    agent->pod, state, *agent->expires ? agent->expires : "never", agent->image,
                    recorded.length ? "  recording " : "", text_string(&recorded));
        escape_plain(out, text_string(&line));
        return text_char(out, '\n');
    }
    json_begin_record(out, "agent");
    json_string(out, "node", agent->node);
    json_string(out, "pod", agent->pod);
    json_string(out, "state", state);
    json_string(out, "image", agent->image);
    if (*agent->expires)
        json_string(out, "expires", agent->expires);
    if (recorded.length)
        json_string(out, "recording", text_string(&recorded));
    json_end_record(out);
}

static int by_node(const void *left, const void *right)
{
    return strverscmp(((const struct agent *)left)->node, ((const struct agent *)right)->node);
}

bool rollout_write_status(struct text *out, const struct kubectl *kubectl, bool json, uint64_t *count,
                          struct error *error)
{
    CLEANUP(arena_free) struct arena arena = {0};
    struct agents agents = {0};
    struct query query;
    if (!agents_ask(&query, kubectl, false, error) || !agents_read(&query, &arena, &agents, error))
        return false;
    int width = (int)strlen("NODE");
    vec_sort(&agents, by_node);
    vec_each (agent, &agents)
        width = MAX(width, (int)strnlen(agent->node, 253));
    if (!json)
        text_format(out, "%-*s  %-10s  %-17s  %-20s  IMAGE\n", width, "NODE", "AGENT", "STATE", "EXPIRES");
    vec_each (agent, &agents)
        write_agent(out, agent, json, width);
    *count = agents.count;
    const bool ok = agents.count || agent_on(&agents, "", error);
    vec_free(&agents);
    return ok;
}

bool rollout_delete(const struct kubectl *kubectl, struct error *error)
{
    CLEANUP(arena_free) struct arena arena = {0};
    const char *said = kubectl_run(
        kubectl, WORDS("delete", "namespace", AGENT_NAMESPACE, "--ignore-not-found", "--timeout=5m"), NULL,
        &arena, error);
    if (!said)
        return fail_context(error, "cannot delete namespace " AGENT_NAMESPACE);
    say(*said ? "deleted the agents, and with them their probes and recordings"
              : "this cluster had no glim agents");
    return true;
}
