#include "run/flight/portrait.h"

#include "target/cgroup.h"

#include <stdio.h>

static void add(struct portrait *out, const struct run_target *target)
{
    out->targets[out->count].pid = target->pid;
    snprintf(out->targets[out->count].path, PORTRAIT_PATH, "%s", target->path);
    out->targets[out->count++].notes = run_target_notes(target);
}

void portrait_of_start(struct portrait *out, const struct run_start *start)
{
    *out = (struct portrait){0};
    for (size_t i = 0; i < MIN(start->target_count, PORTRAIT_TARGETS); i++)
        add(out, &start->targets[i]);
    limits_read(start->host.pid, start->host.cgroup, &out->limits);
}

void portrait_of_cgroup(struct portrait *out, const char *folder)
{
    struct residents residents = {0};
    CLEANUP(text_free) struct text path = {0};
    *out = (struct portrait){0};
    cgroup_list_by_age(folder, &residents);
    vec_each (resident, &residents) {
        char link[32];
        snprintf(link, sizeof link, "/proc/%d/exe", resident->vitals.thread);
        if (out->count < PORTRAIT_TARGETS && procfs_program_path(resident->vitals.thread, &path))
            add(out, &(struct run_target){resident->pid, text_string(&path), .link = link});
    }
    limits_read(out->count ? out->targets[0].pid : 0, folder, &out->limits);
    vec_free(&residents);
}
