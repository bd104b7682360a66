/* The plans for `trace` with expressions, and for `peek`. */
#pragma once

#include "plan/hooks.h"
#include "plan/question/question.h"
#include "script/syntax.h"

struct filter {
    const struct node *condition, *by; /* may be NULL */
    VEC(const struct node *) shown;
    uint64_t slower; /* 0 for no limit */
    bool errors, histogram;
    bool samples; /* each entry gives a sample of what is shown, and no call */
};

static inline bool filter_is_set(const struct filter *filter)
{
    return filter->condition || filter->shown.count || filter->slower || filter->errors || filter->histogram;
}

/* The first expression's part that is known only at a return, or NULL. */
const struct node *filter_needs_return(const struct filter *filter);

/* `functions` has a list for each of the plan's modules. */
bool plan_filtered_trace(struct plan *plan, struct question *question, const struct function_list *functions,
                         struct hook_options options, const struct filter *filter, struct error *error);
/* Code for the plan's one module that samples what is shown from outside the process. It expects the load
 * bias in REG_IP. Sets *pc. */
bool plan_outside_sample(struct plan *plan, struct question *question, const struct filter *filter,
                         uint32_t *pc, struct error *error);
