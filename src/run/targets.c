#include "run/targets.h"

#include "base/clock.h"
#include "base/match.h"
#include "run/resolver.h"
#include "target/libraries.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

enum {
    MOST_DESCRIBED = 256
};

static void foresee(struct targets *targets, struct file *file)
{
    file_list_add(&targets->foreseen, file);
    file->is_foreseen = true;
    file->holders++;
}

static struct file *add_program(struct targets *targets, int fd, const char *path, pid_t pid)
{
    struct file *file = files_add(&targets->files, fd, path, pid);
    file->is_run = true;
    file->is_mapped |= pid != 0;
    file->holders++;
    if (!pid)
        foresee(targets, file);
    return file;
}

/* The last word of "#!/usr/bin/env -S python3" counts, but the first of "#!/bin/sh -e". */
static void foresee_interpreter(struct targets *targets, const struct file *script)
{
    char line[256] = "", *rest;
    if (!script->stamp || pread(script->fd, line, sizeof line - 1, 0) < 0 || !starts_with(line, "#!"))
        return;
    line[strcspn(line, "\n")] = '\0';
    char *word = strtok_r(line + strlen("#!"), " \t", &rest);
    for (bool passes = word && ends_with(word, "/env"); passes;)
        passes = (word = strtok_r(NULL, " \t", &rest)) && (*word == '-' || strchr(word, '='));
    struct process interpreter;
    int fd;
    if (!word)
        return;
    if (process_prepare(&interpreter, (char *[]){word, NULL}, &fd, &(struct error){0}))
        add_program(targets, fd, interpreter.path, 0);
    process_close(&interpreter);
}

static bool add_command(struct targets *targets, char *const *command, struct error *error)
{
    struct target *target = vec_push(&targets->all, (struct target){0});
    int fd;
    if (!process_prepare(&target->process, command, &fd, error))
        return false;
    target->program = add_program(targets, fd, target->process.path, 0);
    foresee_interpreter(targets, target->program);
    return true;
}

static bool add_process(struct targets *targets, pid_t pid, struct error *error)
{
    if (pid == getpid())
        return fail(error, "pid %d is this glim itself; choose another process", pid);
    struct target *target = vec_push(&targets->all, (struct target){0});
    int fd;
    if (!process_open(&target->process, pid, &fd, error))
        return false;
    const struct roster_member *member = roster_add(&targets->roster, pid);
    target->program = add_program(targets, fd, target->process.path, member ? member->vitals.thread : pid);
    return true;
}

static bool open_program(struct targets *targets, const struct target_choice *choice, struct error *error)
{
    CLEANUP(text_free) struct text real = {0};
    const int fd = open(choice->executable, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (fd < 0)
        return fail_errno(error, errno, "cannot open %s", choice->executable);
    struct file *file = add_program(targets, fd, choice->executable, 0);
    if (!files_read(&targets->files, file, error))
        return false;
    if (choice->only_files)
        return true;
    targets->roster.kind = ROSTER_PROGRAM;
    targets->roster.program = file;
    targets->roster.path = arena_format(&targets->arena, "%s", file_real_path(file, &real));
    targets->title = arena_format(&targets->arena, "every process that runs %s", choice->executable);
    roster_poll(&targets->roster);
    return true;
}

static bool open_cgroup(struct targets *targets, enum cgroup_naming naming, const char *name,
                        struct error *error)
{
    CLEANUP(text_free) struct text folder = {0};
    struct roster *roster = &targets->roster;
    if (!cgroup_find(naming, name, &folder, error))
        return false;
    roster->kind = ROSTER_CGROUP;
    roster->path = arena_format(&targets->arena, "%s", text_string(&folder));
    targets->title = arena_format(&targets->arena, "cgroup %s", roster->path);
    targets->mortal = naming == CGROUP_BY_CONTAINER ? "container" : naming == CGROUP_BY_POD ? "pod" : NULL;
    roster_poll(roster);
    roster->has_moved = false;
    struct stat status;
    vec_each (member, &roster->members)
        if (!procfs_stat_program((*member)->vitals.thread, &status) && errno == EACCES && geteuid())
            return fail(error, "no permission to inspect process %d; run glim as root, with sudo",
                        (*member)->pid);
    return true;
}

const char *target_choice_cgroup(const struct target_choice *choice, enum cgroup_naming *naming)
{
    const char *const names[] = {[CGROUP_BY_PATH] = choice->cgroup,
                                 [CGROUP_BY_UNIT] = choice->unit,
                                 [CGROUP_BY_CONTAINER] = choice->container,
                                 [CGROUP_BY_POD] = choice->pod};
    for (*naming = CGROUP_BY_PATH; *naming < CGROUP_BY_POD && !names[*naming];)
        ++*naming;
    return names[*naming];
}

bool targets_open(struct targets *targets, const struct target_choice *choice, struct error *error)
{
    *targets = (struct targets){
        .roster = {choice->children || choice->command ? ROSTER_FAMILY : ROSTER_PIDS, &targets->files},
        .files = {choice->debug_files.items, choice->debug_folders.items}};
    sigprocmask(SIG_BLOCK, NULL, &targets->first_mask);
    if (choice->command)
        return add_command(targets, choice->command, error);
    if (choice->executable)
        return open_program(targets, choice, error);
    enum cgroup_naming naming;
    const char *cgroup = target_choice_cgroup(choice, &naming);
    if (cgroup)
        return open_cgroup(targets, naming, cgroup, error);
    if (choice->everything) {
        targets->roster.kind = ROSTER_EVERYTHING;
        targets->title = "every process";
    }
    vec_each (pid, &choice->pids)
        if (!add_process(targets, *pid, error))
            return false;
    return true;
}

struct process *targets_command(const struct targets *targets)
{
    return targets->all.count && targets->all.items->process.command ? &targets->all.items->process : NULL;
}

bool targets_start(struct targets *targets, struct error *error)
{
    struct process *command = targets_command(targets);
    if (!command || command->pid)
        return true;
    if (!process_start(command, &targets->first_mask, error))
        return false;
    roster_add_held(&targets->roster, command->pid);
    return true;
}

struct scope_rule targets_scope(const struct targets *targets)
{
    const struct roster *roster = &targets->roster;
    struct scope_rule rule = {.descendants = roster->kind == ROSTER_FAMILY ||
                                             (roster->kind == ROSTER_CGROUP && !roster->cgroup),
                              .cgroup = roster->cgroup,
                              .everything = roster->kind == ROSTER_EVERYTHING};
    struct stat status;
    if (roster->program && fstat(roster->program->fd, &status) == 0) {
        rule.program_inode = status.st_ino;
        rule.program_size = (uint64_t)status.st_size;
    }
    return rule;
}

void targets_foresee_libraries(struct targets *targets)
{
    struct file_list libraries = {0};
    if (targets->foreseen.count && !targets->libraries_foreseen)
        libraries_foresee(&targets->files, 0, *vec_last(&targets->foreseen), &libraries);
    targets->libraries_foreseen = true;
    vec_each (library, &libraries)
        foresee(targets, *library);
    vec_free(&libraries);
}

bool targets_single_out(struct targets *targets, struct error *error)
{
    struct roster *roster = &targets->roster;
    roster_read_files(roster);
    roster_settle(roster);
    if (targets_command(targets) || !roster->members.count)
        return fail(error, "no such process is running");
    if (roster->members.count > 1)
        return fail(error, "that is %zu processes, among them %d and %d", roster->members.count,
                    roster->members.items[0]->pid, roster->members.items[1]->pid);
    return targets->all.count || add_process(targets, roster->members.items[0]->pid, error);
}

bool targets_are_gone(const struct targets *targets)
{
    return targets->mortal && targets->roster.is_removed;
}

void targets_close(struct targets *targets)
{
    vec_each (target, &targets->all)
        process_close(&target->process);
    resolver_free(targets->resolver);
    roster_free(&targets->roster);
    files_close(&targets->files);
    vec_free(&targets->all);
    vec_free(&targets->foreseen);
    arena_free(&targets->arena);
}

static struct run_target describe(struct targets *targets, pid_t pid, const char *path,
                                  const struct file *file)
{
    return (struct run_target){pid, path,
                               .link = arena_format(&targets->arena, "/proc/self/fd/%d", file->fd)};
}

/* Of several processes, the first stands for all. A command will inherit glim's own limits. */
static struct host host_of(const struct targets *targets)
{
    const struct roster *roster = &targets->roster;
    struct host host = {.cgroup = roster->kind == ROSTER_CGROUP ? roster->path : NULL};
    if (targets->all.count)
        host.pid = targets->all.items->process.pid ? targets->all.items->process.pid : getpid();
    else if (roster->members.count && roster->kind != ROSTER_EVERYTHING)
        host.pid = roster->members.items[0]->pid;
    return host;
}

struct run_start targets_describe(struct targets *targets, char *const *argv)
{
    const struct roster *roster = &targets->roster;
    struct run_target *described =
        arena_array(&targets->arena, struct run_target, targets->all.count + MOST_DESCRIBED);
    size_t count = 0;
    vec_each (target, &targets->all)
        described[count++] = describe(targets, target->process.pid, target->process.path, target->program);
    if (!count && targets->foreseen.count)
        described[count++] =
            describe(targets, 0, targets->foreseen.items[0]->path, targets->foreseen.items[0]);
    for (size_t i = 0; roster->kind == ROSTER_CGROUP && !targets->all.count &&
                       i < MIN(roster->members.count, MOST_DESCRIBED);
         i++) {
        CLEANUP(text_free) struct text path = {0};
        const struct roster_member *member = roster->members.items[i];
        if (procfs_program_path(member->vitals.thread, &path))
            described[count++] = (struct run_target){
                member->pid, arena_format(&targets->arena, "%s", text_string(&path)),
                .link = arena_format(&targets->arena, "/proc/%d/exe", member->vitals.thread)};
    }
    struct run_start start = {.argv = argv,
                              .targets = described,
                              .target_count = count,
                              .open_ended = roster->kind != ROSTER_PIDS && !targets_command(targets),
                              .host = host_of(targets)};
    start.time = monotonic_now();
    start.wall_time = wall_now();
    return start;
}
