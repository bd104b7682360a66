#include "view/output.h"

#include "base/escape.h"
#include "base/match.h"
#include "base/memory.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

/* Making standard output non-blocking would change it for every process that shares it. Opening it anew does
 * not. */
static void stop_blocking(struct output *output, const struct stat *status)
{
    output->is_socket = S_ISSOCK(status->st_mode);
    if (!S_ISFIFO(status->st_mode) && !isatty(output->fd))
        return;
    if (output->owns_fd) {
        fcntl(output->fd, F_SETFL, O_NONBLOCK);
        return;
    }
    int own = open("/proc/self/fd/1", O_WRONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
    if (own >= 0) {
        output->fd = own;
        output->owns_fd = true;
    }
}

bool output_open(struct output *output, const char *path, struct error *error)
{
    *output = (struct output){.name = path ? path : "standard output", .fd = STDOUT_FILENO};
    if (path) {
        output->fd = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_NOCTTY | O_CLOEXEC, 0600);
        output->owns_fd = output->fd >= 0;
    }
    struct stat status;
    if (output->fd < 0 || fstat(output->fd, &status) != 0)
        return fail_errno(error, errno, "cannot write to %s", output->name);
    if (path && S_ISREG(status.st_mode) && status.st_mode & 077)
        fchmod(output->fd, 0600);
    const char *no_colour = getenv("NO_COLOR");
    output->is_terminal = isatty(output->fd);
    output->can_redraw = output->is_terminal && !same(getenv("TERM"), "dumb");
    output->colour = output->can_redraw && !(no_colour && *no_colour);
    stop_blocking(output, &status);
    return true;
}

bool output_flush(struct output *output)
{
    while (!output->failure && output->written < output->pending.length) {
        const char *bytes = output->pending.bytes + output->written;
        size_t size = output->pending.length - output->written;
        ssize_t done =
            output->is_socket ? send(output->fd, bytes, size, MSG_DONTWAIT) : write(output->fd, bytes, size);
        if (done < 0 && errno == EAGAIN)
            return false;
        if (done < 0 && errno != EINTR)
            output->failure = errno;
        output->written += (size_t)MAX(done, 0);
    }
    output->pending.length = output->written = 0;
    return true;
}

void output_drain(struct output *output, int patience, int interrupt)
{
    while (!output_flush(output)) {
        struct pollfd waits[] = {{.fd = output->fd, .events = POLLOUT}, {.fd = interrupt, .events = POLLIN}};
        if (poll(waits, COUNT_OF(waits), patience) == 0 || waits[1].revents)
            output->failure = ETIMEDOUT;
    }
}

bool output_close(struct output *output, struct error *error)
{
    output_drain(output, -1, -1);
    if (output->owns_fd && close(output->fd) != 0 && !output->failure)
        output->failure = errno;
    output->owns_fd = false;
    text_free(&output->pending);
    if (!output->failure || output->failure == EPIPE)
        return true;
    if (output->failure == ETIMEDOUT)
        return fail(error, "the output is incomplete: nothing is reading %s", output->name);
    return fail(
        error, "cannot write to %s: %s; the output is incomplete%s", output->name, strerror(output->failure),
        output->failure == ENOSPC || output->failure == EDQUOT ? ", so free some space or write elsewhere"
                                                               : "");
}

void say(const char *format, ...)
{
    char message[2048];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    CLEANUP(text_free) struct text line = {0};
    text_add(&line, "glim: ");
    escape_plain(&line, message);
    text_char(&line, '\n');
    fputs(text_string(&line), stderr);
}

void say_error(const struct error *error)
{
    const char *excerpt = error->has_excerpt ? strchr(error->text, '\n') : NULL;
    say("%.*s", (int)(excerpt ? (size_t)(excerpt - error->text) : strlen(error->text)), error->text);
    if (excerpt)
        fprintf(stderr, "%s\n", excerpt + 1);
}
