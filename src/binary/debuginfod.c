#include "binary/debuginfod.h"

#include "base/match.h"

#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>

#define LIBRARY "libdebuginfod.so.1"

bool debuginfod_is_wanted(void)
{
    const char *servers = getenv("DEBUGINFOD_URLS");
    return servers && servers[strspn(servers, " ")];
}

/* The signals that end a run are blocked during it, so a download has to look for them. */
static int is_interrupted(void *client, long done, long total)
{
    (void)client, (void)done, (void)total;
    sigset_t pending;
    return sigpending(&pending) == 0 &&
           (sigismember(&pending, SIGINT) || sigismember(&pending, SIGTERM) || sigismember(&pending, SIGHUP));
}

static int fetch_with(void *library, const char *build_id)
{
    void *(*begin)(void) = dlsym(library, "debuginfod_begin");
    void (*watch)(void *, int (*)(void *, long, long)) = dlsym(library, "debuginfod_set_progressfn");
    int (*find)(void *, const char *, int, char **) = dlsym(library, "debuginfod_find_debuginfo");
    void (*end)(void *) = dlsym(library, "debuginfod_end");
    void *client = begin && watch && find && end ? begin() : NULL;
    if (!client)
        return -ENOSYS;
    watch(client, is_interrupted);
    int result = find(client, build_id, 0, NULL);
    end(client);
    return result;
}

static void explain_failure(const char *reason, struct error *error)
{
    if (starts_with(reason, LIBRARY ": cannot open"))
        error_set(error, "DEBUGINFOD_URLS is set, but " LIBRARY " is missing; install libdebuginfod1");
    else /* it may want newer libraries than those that came with a self-contained glim */
        error_set(error,
                  "cannot load " LIBRARY " (%s); fetch the file with debuginfod-find, for --debug-file",
                  reason);
}

int debuginfod_fetch(const char *build_id, struct error *error)
{
    error->text[0] = '\0';
    /* It stays loaded: the libraries for HTTP and TLS that it brings do not all survive unloading. */
    void *library = dlopen(LIBRARY, RTLD_LAZY | RTLD_NODELETE);
    if (!library) {
        explain_failure(dlerror(), error);
        return -1;
    }
    int fd = fetch_with(library, build_id);
    dlclose(library);
    if (fd >= 0)
        fcntl(fd, F_SETFD, FD_CLOEXEC);
    else if (fd != -ENOENT)
        error_set_errno(error, -fd, "the servers in DEBUGINFOD_URLS did not deliver");
    return fd >= 0 ? fd : -1;
}
