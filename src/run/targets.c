#include "run/targets.h"

#include "base/clock.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

static bool is_same_file(int a, int b)
{
    struct stat first, second;
    return fstat(a, &first) == 0 && fstat(b, &second) == 0 && first.st_dev == second.st_dev &&
           first.st_ino == second.st_ino;
}

/* Takes over `fd`. */
static struct module *module_for(struct targets *targets, int fd, const char *name, struct error *error)
{
    vec_each (module, &targets->modules) {
        if (is_same_file((*module)->image->fd, fd)) {
            close(fd);
            return *module;
        }
    }
    struct module *module = module_open(fd, name, error);
    if (module)
        vec_push(&targets->modules, module);
    return module;
}

static bool add_process(struct targets *targets, pid_t pid, char *const *command, struct error *error)
{
    struct target *target = vec_push(&targets->all, (struct target){0});
    int fd = -1;
    if (command ? !process_prepare(&target->process, command, &fd, error)
                : !process_open(&target->process, pid, &fd, error))
        return false;
    target->module = module_for(targets, fd, target->process.path, error);
    return target->module != NULL;
}

bool targets_open(struct targets *targets, const struct target_choice *choice, struct error *error)
{
    *targets = (struct targets){0};
    if (choice->command)
        return add_process(targets, 0, choice->command, error);
    if (choice->executable) {
        int fd = open(choice->executable, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
        return fd >= 0 ? module_for(targets, fd, choice->executable, error) != NULL
                       : fail_errno(error, errno, "cannot open %s", choice->executable);
    }
    vec_each (pid, &choice->pids) {
        if (*pid == getpid())
            return fail(error, "pid %d is this glim itself; choose another process", *pid);
        if (!add_process(targets, *pid, NULL, error))
            return false;
    }
    return true;
}

void targets_close(struct targets *targets)
{
    vec_each (target, &targets->all)
        process_close(&target->process);
    vec_each (module, &targets->modules)
        module_close(*module);
    vec_free(&targets->all);
    vec_free(&targets->modules);
    arena_free(&targets->arena);
}

struct run_start targets_describe(struct targets *targets, char *const *argv)
{
    size_t count = targets->all.count ? targets->all.count : targets->modules.count;
    struct run_target *described = arena_array(&targets->arena, struct run_target, count);
    for (size_t i = 0; i < count; i++)
        described[i] = targets->all.count ? (struct run_target){targets->all.items[i].process.pid,
                                                                targets->all.items[i].process.path}
                                          : (struct run_target){0, targets->modules.items[i]->image->name};
    struct run_start start = {.argv = argv, .targets = described, .target_count = count};
    host_describe(&targets->arena, &start.host);
    start.time = monotonic_now();
    start.wall_time = wall_now();
    return start;
}
