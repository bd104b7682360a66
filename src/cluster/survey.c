#include "cluster/survey.h"

/* The agents are asked for second, since the first call may have to log in. */
bool survey_take(struct survey *survey, struct pod_choice *choice, const struct kubectl *kubectl,
                 bool any_container, struct arena *arena, struct error *error)
{
    struct query query;
    *survey = (struct survey){0};
    return pods_find(choice, kubectl, any_container, arena, &survey->containers, error) &&
           agents_ask(&query, kubectl, false, error) &&
           agents_read(&query, &survey->arena, &survey->agents, error) &&
           (survey->agents.count || agent_on(&survey->agents, "", error));
}

const struct container *survey_first_running(const struct survey *survey, struct error *error)
{
    vec_each (container, &survey->containers)
        if (!container->state)
            return container;
    const struct container *first = survey->containers.items;
    error_set(error, "%spod %s is not running (%s); %s",
              survey->containers.count > 1 ? "no chosen pod runs: " : "", first->pod, first->state,
              *first->id || *first->previous_id
                  ? "wait for it, or see what it last did with `kubectl glim flight dump`"
                  : "wait for it, or see `kubectl describe pod`");
    return NULL;
}

void survey_free(struct survey *survey)
{
    vec_free(&survey->containers);
    vec_free(&survey->agents);
    arena_free(&survey->arena);
}
