#include "target/tracefs.h"

#include "base/file.h"
#include "base/memory.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/magic.h>
#include <linux/mount.h>
#include <stdarg.h>
#include <stdio.h>
#include <sys/syscall.h>
#include <sys/vfs.h>
#include <unistd.h>

static int open_mounted(void)
{
    struct statfs status;
    int root = open("/sys/kernel/tracing", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (root >= 0 && (fstatfs(root, &status) != 0 || status.f_type != TRACEFS_MAGIC))
        close_fd(&root);
    return root;
}

/* A descriptor, or a negated errno value. */
static int mount_detached(void)
{
    CLEANUP(close_fd) int context = (int)syscall(SYS_fsopen, "tracefs", FSOPEN_CLOEXEC);
    if (context < 0 || syscall(SYS_fsconfig, context, FSCONFIG_CMD_CREATE, NULL, NULL, 0) != 0)
        return -errno;
    int root = (int)syscall(SYS_fsmount, context, FSMOUNT_CLOEXEC, MOUNT_ATTR_RDONLY);
    return root < 0 ? -errno : root;
}

bool tracefs_open(struct tracefs *tracefs, struct error *error)
{
    if (tracefs->opened)
        return true;
    int root = open_mounted();
    if (root < 0)
        root = mount_detached();
    if (root == -ENODEV)
        return fail(error, "this kernel has no tracepoints: it was built without tracefs");
    if (root < 0)
        return fail_errno(
            error, -root,
            "cannot read the kernel's tracepoints, which takes root or a readable /sys/kernel/tracing");
    *tracefs = (struct tracefs){root, true};
    return true;
}

void tracefs_close(struct tracefs *tracefs)
{
    if (tracefs->opened)
        close_fd(&tracefs->root);
    tracefs->opened = false;
}

bool tracefs_read(const struct tracefs *tracefs, struct text *out, const char *path_format, ...)
{
    char path[PATH_MAX];
    size_t length = (size_t)snprintf(path, sizeof path, "/proc/self/fd/%d/", tracefs->root);
    va_list arguments;
    va_start(arguments, path_format);
    vsnprintf(path + length, sizeof path - length, path_format, arguments);
    va_end(arguments);
    return file_read(path, SIZE_MAX, out);
}
