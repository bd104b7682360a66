#include "event/saved_run.h"

#include "base/clock.h"
#include "base/match.h"
#include "base/memory.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum {
    READ_SIZE = 32 * 1024,
    LONGEST_LINE = 256 * 1024 * 1024,
    LONGEST_START = 16 * 1024 * 1024,
};

#define BYTE_ORDER_MARK "\xef\xbb\xbf"

/* False if a pipe has nothing just now. */
static bool read_more(struct saved_run *run)
{
    struct text *unread = &run->unread;
    if (run->taken)
        memmove(unread->bytes, unread->bytes + run->taken, unread->length - run->taken);
    unread->length -= run->taken;
    run->searched = unread->length;
    run->taken = 0;
    const ssize_t size = read(run->fd, text_room(unread, READ_SIZE), READ_SIZE);
    if (size < 0 && errno == EAGAIN)
        return false;
    run->failure = size < 0 && errno != EINTR ? errno : 0;
    run->is_at_end = !size || run->failure;
    unread->length += (size_t)MAX(size, 0);
    return true;
}

/* The line has a NUL in place of its end. One that is longer than `most` comes in pieces. NULL at the end. */
static char *read_line(struct saved_run *run, size_t most, size_t *length)
{
    struct text *unread = &run->unread;
    char *end = NULL;
    while (!(run->searched < unread->length &&
             (end = memchr(unread->bytes + run->searched, '\n', unread->length - run->searched))) &&
           !run->is_at_end && unread->length - run->taken < most)
        if (!read_more(run))
            return NULL;
    if (run->taken == unread->length)
        return NULL;
    char *line = unread->bytes + run->taken;
    *length = end ? (size_t)(end - line) : unread->length - run->taken;
    line[*length] = '\0';
    run->searched = run->taken += *length + (end != NULL);
    return line;
}

/* If files were joined and one was cut off, the next begins in the middle of a line. A failed reading has
 * gone no further than its first quote. */
static const struct value *read_joined_start(struct saved_run *run, char *line, size_t length)
{
    static const char opening[] = "{\"", rest[] = "event\":\"start\",\"format\":";
    char *found = memmem(line, length, rest, strlen(rest));
    if (!run->start || !found || found <= line + strlen(opening))
        return NULL;
    found = memcpy(found - strlen(opening), opening, sizeof opening - 1);
    return json_read(&run->passing, found, (size_t)(line + length - found));
}

/* Skips blank lines. NULL at the end; also, with *is_damaged set, for a line that is no record. */
static const struct value *read_record(struct saved_run *run, size_t most, bool *is_damaged)
{
    size_t length;
    *is_damaged = false;
    arena_reset(&run->passing);
    for (char *line; (line = read_line(run, most, &length));) {
        const size_t skipped = starts_with(line, BYTE_ORDER_MARK) ? strlen(BYTE_ORDER_MARK) : 0;
        if (line[skipped] != '{' && skipped + strspn(line + skipped, " \t\r") == length)
            continue;
        run->is_wide |= starts_with(line, "\xff\xfe") || starts_with(line, "\xfe\xff");
        run->is_packed |= starts_with(line, "\x1f\x8b");
        const struct value *record = json_read(&run->passing, line + skipped, length - skipped);
        record = record ? record : read_joined_start(run, line, length);
        *is_damaged = !*member_text(record, "event");
        return *is_damaged ? NULL : record;
    }
    return NULL;
}

bool start_record_check(const struct value *start, const char *name, struct error *error)
{
    const uint64_t format = member_number(start, "format");
    if (!same(member_text(start, "event"), "start") || !format)
        return fail(error, "%s is not a saved run; --json and `glim flight dump` make those", name);
    return format <= SAVED_RUN_FORMAT ||
           fail(error, "%s has format %lu, from glim %.32s, and this glim reads up to %d; use a newer one",
                name, format, member_text(start, "version"), SAVED_RUN_FORMAT);
}

bool saved_run_open(struct saved_run *run, const char *path, struct error *error)
{
    const bool is_input = same(path, "-");
    bool is_damaged;
    *run = (struct saved_run){is_input ? "standard input" : path,
                              .fd = is_input ? fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 1)
                                             : open(path, O_RDONLY | O_CLOEXEC)};
    if (run->fd < 0)
        return fail_errno(error, errno, "cannot read %s", run->name);
    run->start = values_copy(&run->lasting, read_record(run, LONGEST_START, &is_damaged));
    if (run->failure)
        return fail_errno(error, run->failure, "cannot read %s", run->name);
    if (run->is_wide)
        return fail(
            error, "%s is in UTF-16, and a saved run is in UTF-8; convert it with `iconv -f UTF-16 -t UTF-8`",
            run->name);
    if (run->is_packed)
        return fail(error, "%s is compressed, so not a saved run as it is; try `zcat FILE | glim report -`",
                    run->name);
    return start_record_check(run->start, run->name, error);
}

const struct value *saved_run_next(struct saved_run *run)
{
    const struct value *record = NULL;
    for (bool is_damaged = true; is_damaged; run->damaged += is_damaged)
        record = read_record(run, LONGEST_LINE, &is_damaged);
    return record;
}

char *saved_run_next_line(struct saved_run *run, size_t *length)
{
    return read_line(run, LONGEST_LINE, length);
}

void saved_run_attach(struct saved_run *run, const char *name, int fd)
{
    *run = (struct saved_run){name, .fd = fd};
}

static struct value text_member(const char *name, const char *text, struct value *next)
{
    return (struct value){VALUE_STRING, .name = name, .next = next, .bytes = (const uint8_t *)text,
                          .size = strlen(text)};
}

void saved_run_begin(struct saved_run *run, const struct value *start, const char *source, const char *node)
{
    struct value place = text_member("node", node, start->first),
                 name = text_member("source", source, &place);
    run->start = values_copy(&run->lasting, &(struct value){VALUE_STRUCT, .first = &name});
}

void saved_run_rest(struct saved_run *run)
{
    arena_free(&run->passing);
    if (run->taken < run->unread.length)
        return;
    text_free(&run->unread);
    run->taken = run->searched = 0;
}

void saved_run_shrink(struct saved_run *run)
{
    if (run->name)
        close_fd(&run->fd);
    text_free(&run->unread);
    arena_free(&run->passing);
}

void saved_run_close(struct saved_run *run)
{
    saved_run_shrink(run);
    arena_free(&run->lasting);
}

uint64_t start_record_time(const struct value *start)
{
    return wall_time_parse(member_text(start, "time"));
}

static const char *word_of(const struct value *argument)
{
    return argument && argument->kind == VALUE_STRING ? (const char *)argument->bytes : "";
}

const char *start_record_command(const struct value *start)
{
    const struct value *program = member_parts(start, "argv");
    return word_of(program ? program->next : NULL);
}

bool start_record_has_option(const struct value *start, const char *option)
{
    for (const struct value *word = member_parts(start, "argv"); word && !same(word_of(word), "--");
         word = word->next)
        if (same(word_of(word), option))
            return true;
    return false;
}
