/* The chosen containers and the agents, as of one moment. */
#pragma once

#include "cluster/agents.h"
#include "cluster/pods.h"

struct survey {
    struct arena arena;
    struct containers containers;
    struct agents agents;
};

/* The choice's selector, if it gets one, lasts as long as `arena`. Call survey_free even if this fails. */
bool survey_take(struct survey *survey, struct pod_choice *choice, const struct kubectl *kubectl,
                 bool any_container, struct arena *arena, struct error *error);
/* The first container that runs; or NULL, with an error that says why none does. */
const struct container *survey_first_running(const struct survey *survey, struct error *error);
void survey_free(struct survey *survey);
