/* The plan for a script. */
#pragma once

#include "plan/hooks.h"
#include "plan/question/question.h"
#include "script/syntax.h"

struct script_setting {
    /* Gives the files that a uprobe's path stands for; without a path, the targets' own. Each is in the plan.
     */
    bool (*find_files)(void *context, const char *path, struct plan_module ***files, size_t *count,
                       struct error *error);
    void *context;
    struct hook_options options;
    pid_t child;
};

bool plan_script(struct plan *plan, struct question *question, const struct script *script,
                 const struct script_setting *setting, struct error *error);

/* False for a probe that is not in the kernel. */
bool kernel_kind_of(enum probe_kind kind, enum kernel_probe *out);
