#include "cluster/pods.h"

#include "base/match.h"

#define DEFAULT_CONTAINER "kubectl.kubernetes.io/default-container"

static bool is_name(const char *word)
{
    return *word && *word != '-' && !word[strspn(word, "abcdefghijklmnopqrstuvwxyz0123456789.-")];
}

bool pod_choice_read(struct pod_choice *choice, struct arena *arena, const char *word, struct error *error)
{
    const char *slash = strchr(word, '/');
    if (strchr(word, '=') && !strpbrk(word, "{\"")) {
        choice->selector = word;
        return true;
    }
    choice->kind = slash ? arena_string(arena, word, (size_t)(slash - word)) : NULL;
    choice->name = slash ? slash + 1 : word;
    if (!is_name(choice->name) || (slash && !is_name(choice->kind)))
        return fail(error,
                    "'%s' is not the name of a pod; the pods come first, as POD or deploy/NAME, unless "
                    "--selector chooses them",
                    word);
    choice->kind = slash && is_one_of(choice->kind, "po pod pods") ? NULL : choice->kind;
    return true;
}

const char *pod_choice_title(const struct pod_choice *choice, struct arena *arena)
{
    return choice->kind   ? arena_format(arena, "%s/%s", choice->kind, choice->name)
           : choice->name ? arena_format(arena, "pod %s", choice->name)
                          : arena_format(arena, "the selector %s", choice->selector);
}

static const char *text_of(const struct value *value)
{
    return value->kind == VALUE_STRING ? (const char *)value->bytes : "";
}

static void write_requirement(struct text *out, const struct value *requirement)
{
    const char *test = member_text(requirement, "operator");
    const struct value *first = member_parts(requirement, "values");
    text_format(out, "%s%s%s", out->length ? "," : "", same(test, "DoesNotExist") ? "!" : "",
                member_text(requirement, "key"));
    for (const struct value *value = first; value; value = value->next)
        text_format(out, "%s%s%s",
                    value != first     ? ","
                    : same(test, "In") ? " in ("
                                       : " notin (",
                    text_of(value), value->next ? "" : ")");
}

/* A Service's selector is only its labels. */
static void write_selector(struct text *out, const struct value *spec)
{
    const struct value *selector = member(spec, "selector");
    const bool is_plain = !member(selector, "matchLabels") && !member(selector, "matchExpressions");
    for (const struct value *label = is_plain ? member_parts(spec, "selector")
                                              : member_parts(selector, "matchLabels");
         label && label->name; label = label->next)
        text_format(out, "%s%s=%s", out->length ? "," : "", label->name, text_of(label));
    for (const struct value *requirement = member_parts(selector, "matchExpressions"); requirement;
         requirement = requirement->next)
        write_requirement(out, requirement);
}

static bool start_get(struct query *query, const struct kubectl *kubectl, const struct pod_choice *choice,
                      const char *const *what, bool in_background, struct error *error)
{
    struct arguments words = {0};
    vec_push(&words, "get");
    arguments_add(&words, what);
    if (choice->namespace)
        arguments_add(&words, WORDS("-n", choice->namespace));
    arguments_add(&words, WORDS("-o", "json"));
    vec_push(&words, NULL);
    const bool ok = query_start(query, kubectl, words.items, NULL, in_background, error);
    vec_free(&words);
    return ok;
}

static bool says_absent(const struct error *error)
{
    return ends_with(error->text, "\" not found") && !starts_with(error->text, "context ");
}

static bool refuse_absent(const struct pod_choice *choice, struct arena *arena, struct error *error)
{
    const char *namespace = choice->namespace ? arena_format(arena, "namespace %s", choice->namespace)
                                              : "the context's namespace";
    return fail(error,
                choice->selector ? "%s has no pods in %s; `kubectl get pods --show-labels` lists them, and "
                                   "-n before the command names another namespace"
                                 : "there is no %s in %s; `kubectl get` lists what there is, and -n before "
                                   "the command names another namespace",
                pod_choice_title(choice, arena), namespace);
}

bool pod_choice_resolve(struct pod_choice *choice, const struct kubectl *kubectl, struct arena *arena,
                        struct error *error)
{
    CLEANUP(text_free) struct text selector = {0};
    struct query query;
    if (!choice->kind)
        return true;
    const char *title = pod_choice_title(choice, arena);
    if (!start_get(&query, kubectl, choice, WORDS(title), false, error))
        return false;
    const struct value *owner = query_finish_json(&query, arena, error);
    if (!owner)
        return says_absent(error) ? refuse_absent(choice, arena, error)
                                  : fail_context(error, "cannot look up %s", title);
    write_selector(&selector, member(owner, "spec"));
    choice->selector = arena_format(arena, "%s", text_string(&selector));
    return selector.length ||
           fail(error, "%s selects no pods by their labels; name a pod, or give --selector", title);
}

bool pods_ask(struct query *query, const struct kubectl *kubectl, const struct pod_choice *choice,
              bool in_background, struct error *error)
{
    return start_get(query, kubectl, choice,
                     choice->selector ? WORDS("pods", "-l", choice->selector) : WORDS("pod", choice->name),
                     in_background, error);
}

static const struct value *find_named(const struct value *object, const char *const *lists, const char *name)
{
    for (; *lists; lists++)
        for (const struct value *item = member_parts(object, *lists); item; item = item->next)
            if (same(member_text(item, "name"), name))
                return item;
    return NULL;
}

/* NULL, with the error set, if it has no such container or several. */
static const char *container_in(const struct value *pod, const char *wanted, bool any_container,
                                struct error *error)
{
    CLEANUP(text_free) struct text names = {0};
    const struct value *spec = member(pod, "spec"), *metadata = member(pod, "metadata"),
                       *first = member_parts(spec, "containers");
    const char *name = wanted ? wanted : member_text(member(metadata, "annotations"), DEFAULT_CONTAINER);
    if (find_named(spec, WORDS("containers", "initContainers", "ephemeralContainers"), name))
        return name;
    if (!wanted && first && (!first->next || any_container))
        return member_text(first, "name");
    for (const struct value *container = first; container; container = container->next)
        text_format(&names, "%s%s", container == first ? "" : ", ", member_text(container, "name"));
    if (wanted)
        error_set(error, "pod %s has no container %s; --container takes one of: %s",
                  member_text(metadata, "name"), wanted, text_string(&names));
    else
        error_set(error,
                  "pod %s has several containers; choose one with --container (or -c before the command): %s",
                  member_text(metadata, "name"), text_string(&names));
    return NULL;
}

const char *container_state(const struct value *pod, const struct value *status)
{
    const struct value *state = member_parts(status, "state");
    const char *phase = member_text(member(pod, "status"), "phase"), *reason = member_text(state, "reason");
    if (state ? same(state->name, "running") : status && same(phase, "Running"))
        return NULL;
    return *reason                                    ? reason
           : *phase && !same(phase, "Running")        ? phase
           : state && same(state->name, "terminated") ? "Terminated"
                                                      : "Waiting";
}

static const char *without_scheme(const char *id)
{
    const char *scheme = strstr(id, "://");
    return scheme ? scheme + strlen("://") : id;
}

static struct container describe(struct arena *arena, const struct value *pod, const char *name)
{
    const struct value *metadata = member(pod, "metadata"), *spec = member(pod, "spec"),
                       *status = find_named(
                           member(pod, "status"),
                           WORDS("containerStatuses", "initContainerStatuses", "ephemeralContainerStatuses"),
                           name);
    /* A static pod is known on its node by another uid than its mirror has. */
    const char *own_uid = member_text(member(metadata, "annotations"), "kubernetes.io/config.mirror");
    struct container container = {
        member_text(metadata, "namespace"),
        member_text(metadata, "name"),
        name,
        .uid = *own_uid ? own_uid : member_text(metadata, "uid"),
        .node = member_text(spec, "nodeName"),
        .image = member_text(status, "image"),
        .id = without_scheme(member_text(status, "containerID")),
        .previous_id =
            without_scheme(member_text(member(member(status, "lastState"), "terminated"), "containerID")),
        .state = container_state(pod, status),
        .is_over = is_one_of(member_text(member(pod, "status"), "phase"), "Succeeded Failed"),
        .metadata = metadata,
    };
    container.source = arena_format(arena, "%s/%s/%s", container.namespace, container.pod, name);
    return container;
}

/* Of several pods, those without the container that was named are passed over. */
bool pods_read(struct query *query, const struct pod_choice *choice, bool any_container, struct arena *arena,
               struct containers *out, struct error *error)
{
    const struct value *answer = query_finish_json(query, arena, error);
    if (!answer)
        return says_absent(error) ||
               fail_context(error, "cannot look up %s", pod_choice_title(choice, arena));
    const struct value *first = member(answer, "items") ? member_parts(answer, "items") : answer;
    for (const struct value *pod = first; pod; pod = pod->next) {
        const char *name = container_in(pod, choice->container, any_container, error);
        if (name)
            vec_push(out, describe(arena, pod, name));
        else if (!choice->container)
            return false;
    }
    return out->count || !first;
}

bool pods_find(struct pod_choice *choice, const struct kubectl *kubectl, bool any_container,
               struct arena *arena, struct containers *out, struct error *error)
{
    struct query query;
    return pod_choice_resolve(choice, kubectl, arena, error) &&
           pods_ask(&query, kubectl, choice, false, error) &&
           pods_read(&query, choice, any_container, arena, out, error) &&
           (out->count || refuse_absent(choice, arena, error));
}
