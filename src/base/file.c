#include "base/file.h"

#include "base/memory.h"

#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <stdio.h>
#include <unistd.h>

enum {
    SMALL_FILE = 16 * 1024,
    OPEN_FOLDERS = 8,
};

bool file_read(const char *path, size_t limit, struct text *out)
{
    out->length = 0;
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return false;
    ssize_t got = 0;
    while (out->length < limit) {
        size_t wanted = MIN(limit - out->length, SMALL_FILE);
        got = read(fd, text_room(out, wanted), wanted);
        if (got <= 0)
            break;
        out->length += (size_t)got;
    }
    int reason = errno;
    close(fd);
    errno = reason;
    return got >= 0;
}

bool file_read_line(const char *path, struct text *out)
{
    if (!file_read(path, SMALL_FILE, out))
        return false;
    out->length = strcspn(text_string(out), "\n");
    return true;
}

bool file_read_field(const char *path, const char *key, struct text *out)
{
    if (!file_read(path, SMALL_FILE, out))
        return false;
    size_t key_length = strlen(key);
    for (const char *line = text_string(out); *line;) {
        const char *end = line + strcspn(line, "\n");
        if (strncmp(line, key, key_length) == 0) {
            const char *value = line + key_length + strspn(line + key_length, " \t");
            if (*value == ':') {
                value += 1 + strspn(value + 1, " \t");
                out->length = (size_t)(end - value);
                memmove(out->bytes, value, out->length);
                return true;
            }
        }
        line = *end ? end + 1 : end;
    }
    out->length = 0;
    return false;
}

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *place)
{
    (void)status, (void)kind, (void)place;
    (void)remove(path);
    return 0;
}

void file_remove_tree(const char *path)
{
    nftw(path, remove_entry, OPEN_FOLDERS, FTW_DEPTH | FTW_PHYS | FTW_MOUNT);
}
