#include "cluster/agent/workplace.h"

#include "base/file.h"
#include "base/match.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

#define PREFIX "glim-"
#define SUFFIX ".session"

static const char *temporary_folder(void)
{
    const char *chosen = getenv("TMPDIR");
    return chosen && *chosen ? chosen : "/tmp";
}

/* It gets its suffix once it is locked, so no sweep takes a new one for a stale one. */
bool workplace_make(struct workplace *workplace, struct error *error)
{
    CLEANUP(text_free) struct text first = {0};
    *workplace = (struct workplace){.fd = -1};
    text_format(&first, "%s/" PREFIX "XXXXXX", temporary_folder());
    text_string(&first);
    if (!mkdtemp(first.bytes))
        return fail_errno(error, errno, "the agent cannot make a folder in %s", temporary_folder());
    text_format(&workplace->path, "%s" SUFFIX, first.bytes);
    workplace->fd = open(first.bytes, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (workplace->fd >= 0 && fcntl(workplace->fd, F_SETLK, &(struct flock){.l_type = F_RDLCK}) == 0 &&
        rename(first.bytes, text_string(&workplace->path)) == 0)
        return true;
    error_set_errno(error, errno, "the agent cannot use %s", first.bytes);
    close_fd(&workplace->fd);
    rmdir(first.bytes);
    return false;
}

void workplace_remove(struct workplace *workplace)
{
    if (workplace->fd >= 0)
        file_remove_tree(text_string(&workplace->path));
    close_fd(&workplace->fd);
    text_free(&workplace->path);
}

static void sweep(const char *name, struct pid_list *living)
{
    CLEANUP(text_free) struct text path = {0};
    text_format(&path, "%s/%s", temporary_folder(), name);
    CLEANUP(close_fd) int fd = open(text_string(&path), O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    struct flock lock = {.l_type = F_WRLCK};
    struct stat status;
    if (fd < 0 || fstat(fd, &status) != 0 || status.st_uid != geteuid() || fcntl(fd, F_GETLK, &lock) != 0)
        return;
    if (lock.l_type == F_UNLCK)
        file_remove_tree(text_string(&path));
    else if (living && lock.l_pid > 0)
        vec_push(living, lock.l_pid);
}

void workplaces_sweep(struct pid_list *living)
{
    DIR *entries = opendir(temporary_folder());
    if (!entries)
        return;
    for (const struct dirent *entry; (entry = readdir(entries));)
        if (starts_with(entry->d_name, PREFIX) && ends_with(entry->d_name, SUFFIX))
            sweep(entry->d_name, living);
    closedir(entries);
}
