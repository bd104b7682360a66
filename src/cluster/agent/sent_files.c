#include "cluster/agent/sent_files.h"

#include "base/match.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <unistd.h>

enum {
    MOST_FILES = 64,
    PIECE = 64 * 1024,
};

#define MOST_BYTES (UINT64_C(4) << 30)

bool sent_files_announce(struct sent_files *files, const char *word, struct error *error)
{
    const size_t digits = strspn(word, "0123456789");
    if (!digits || word[digits] != ':')
        return fail(error, "--file takes SIZE:NAME, as in 120:slow.bt, not '%s'", word);
    const struct sent_file file = {strtoull(word, NULL, 10), word + digits + 1};
    if (!*file.name || strchr(file.name, '/') || same(file.name, ".") || same(file.name, "..") ||
        strlen(file.name) > NAME_MAX)
        return fail(error, "--file takes a plain name, without a folder, not '%s'", file.name);
    uint64_t room = MOST_BYTES;
    vec_each (earlier, files) {
        if (same(earlier->name, file.name))
            return fail(error, "two files are named %s; rename one", file.name);
        room -= earlier->size;
    }
    if (file.size > room || files->count == MOST_FILES)
        return fail(error, "an agent takes at most %d files, of %lu GB in all; send fewer", MOST_FILES,
                    MOST_BYTES >> 30);
    vec_push(files, file);
    return true;
}

static bool refuse_storing(const struct sent_file *file, struct error *error)
{
    if (errno == ENOSPC || errno == EDQUOT || errno == EFBIG)
        return fail(error,
                    "the agent has no room for %s (%lu bytes); send a smaller file, or free the node's disk",
                    file->name, file->size);
    return fail_errno(error, errno, "the agent cannot store %s", file->name);
}

static bool write_all(int fd, const char *bytes, size_t length)
{
    for (ssize_t count; length; bytes += count, length -= (size_t)count)
        if ((count = write(fd, bytes, length)) < 0)
            return false;
    return true;
}

static bool receive(const struct sent_file *file, int folder, int signals, struct error *error)
{
    CLEANUP(close_fd) int fd = openat(folder, file->name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (fd < 0)
        return refuse_storing(file, error);
    for (uint64_t done = 0; done < file->size;) {
        char piece[PIECE];
        struct pollfd waits[] = {{STDIN_FILENO, POLLIN, 0}, {signals, POLLIN, 0}};
        poll(waits, COUNT_OF(waits), PLUGIN_PATIENCE / MILLISECOND);
        if (waits[1].revents)
            return fail(error, "the agent was stopped while it received %s", file->name);
        const ssize_t count =
            waits[0].revents ? read(STDIN_FILENO, piece, MIN(sizeof piece, file->size - done)) : 0;
        if (count <= 0)
            return fail(error, "only %lu of the %lu bytes of %s reached the agent; check the connection",
                        done, file->size, file->name);
        if (!write_all(fd, piece, (size_t)count))
            return refuse_storing(file, error);
        done += (uint64_t)count;
    }
    return true;
}

bool sent_files_receive(const struct sent_files *files, int folder, int signals, struct error *error)
{
    vec_each (file, files)
        if (!receive(file, folder, signals, error))
            return false;
    return true;
}
