#include "cluster/connection.h"

#include "base/clock.h"
#include "base/escape.h"
#include "base/match.h"
#include "cluster/agents.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    CHUNK = 64 * 1024,
    MOST_SAID = 32 * 1024,
    SIGNALLED = 128,
};

#define OWN_PREFIX "glim: "
#define BEAT_PERIOD SECOND

struct connection *connection_new(const struct errand *errand)
{
    struct connection *self = allocate_zeroed(1, sizeof *self);
    self->errand = (struct errand){arena_format(&self->arena, "%s", errand->source),
                                   arena_format(&self->arena, "%s", errand->node),
                                   arena_format(&self->arena, "%s", errand->agent),
                                   arena_format(&self->arena, "%s", errand->target), errand->duration};
    self->input = self->output = self->messages = -1;
    return self;
}

static struct arguments words_for(struct connection *self, const struct remote_command *command)
{
    struct arguments words = {0};
    arguments_add(&words, WORDS("exec", "-i", "-n", AGENT_NAMESPACE, self->errand.agent, "--", "glim",
                                "agent", "run", "--plugin-version", GLIM_VERSION));
    vec_each (file, &command->files)
        arguments_add(&words, WORDS("--file", arena_format(&self->arena, "%lu:%s", file->size, file->name)));
    vec_push(&words, "--");
    vec_each (word, &command->words)
        vec_push(&words, *word);
    vec_push(&words, self->errand.target);
    if (self->errand.duration)
        vec_push(&words, arena_format(&self->arena, "--duration=%lums",
                                      (self->errand.duration + MILLISECOND - 1) / MILLISECOND));
    vec_push(&words, NULL);
    return words;
}

/* Gives the end that is for kubectl. */
static int make_pipe(int *own, int own_end)
{
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) != 0)
        return -1;
    fcntl(*own = ends[own_end], F_SETFL, O_NONBLOCK);
    return ends[!own_end];
}

static void end(struct connection *self, int status)
{
    close_fd(&self->input);
    close_fd(&self->messages);
    self->state = CONNECTION_ENDED;
    self->status = status;
    self->is_readable = true;
}

void connection_open(struct connection *self, const struct kubectl *kubectl,
                     const struct remote_command *command, bool collects)
{
    struct arguments words = words_for(self, command);
    struct error error;
    if (collects)
        self->output = memfd_create("results", MFD_CLOEXEC);
    int streams[] = {make_pipe(&self->input, 1),
                     collects ? fcntl(self->output, F_DUPFD_CLOEXEC, 0) : make_pipe(&self->output, 0),
                     make_pipe(&self->messages, 0)};
    if (streams[0] < 0 || streams[1] < 0 || streams[2] < 0)
        error_set_errno(&error, errno,
                        "cannot open another connection (choose fewer pods, or raise `ulimit -n`)");
    else
        self->pid = kubectl_start(kubectl, words.items, streams, true, &error);
    for (size_t i = 0; i < COUNT_OF(streams); i++)
        close_fd(&streams[i]);
    vec_free(&words);
    self->state = CONNECTION_OPEN;
    self->heard_at = monotonic_now();
    if (self->pid <= 0)
        connection_abandon(self, error.text);
}

bool connection_is_sending(const struct connection *self, const struct remote_command *command)
{
    return self->input >= 0 && self->file < command->files.count;
}

static void send_files(struct connection *self, const struct remote_command *command, uint64_t now)
{
    char bytes[CHUNK];
    while (connection_is_sending(self, command)) {
        const struct sent_file *file = &command->files.items[self->file];
        const ssize_t size =
            pread(file->fd, bytes, MIN(sizeof bytes, file->size - self->sent), (off_t)self->sent);
        if (size <= 0 && self->sent < file->size)
            return connection_abandon(self, "a file that was being sent to it has shrunk");
        const ssize_t sent = write(self->input, bytes, (size_t)MAX(size, 0));
        if (sent < 0)
            return errno == EAGAIN ? (void)0 : close_fd(&self->input);
        self->heard_at = now;
        if ((self->sent += (uint64_t)sent) == file->size) {
            self->file++;
            self->sent = 0;
        }
    }
}

/* The latest are kept, since they say why it failed. */
static void read_messages(struct connection *self, uint64_t now)
{
    struct text *said = &self->said;
    for (int turn = 0; turn < 32 && self->messages >= 0; turn++) {
        if (said->length > MOST_SAID) {
            memmove(said->bytes, said->bytes + said->length - MOST_SAID / 2, MOST_SAID / 2);
            said->length = MOST_SAID / 2;
        }
        const ssize_t size = read(self->messages, text_room(said, 4096), 4096);
        if (!size)
            close_fd(&self->messages);
        if (size <= 0)
            return;
        said->length += (size_t)size;
        self->said_at = now;
    }
}

void connection_serve(struct connection *self, const struct remote_command *command, bool has_messages,
                      uint64_t now)
{
    int status;
    if (has_messages)
        read_messages(self, now);
    send_files(self, command, now);
    const bool is_due = now >= self->beat_at + BEAT_PERIOD;
    if (is_due && self->input >= 0 && !connection_is_sending(self, command) &&
        write(self->input, "\n", 1) < 0 && errno != EAGAIN)
        close_fd(&self->input);
    self->beat_at = is_due ? now : self->beat_at;
    if (self->state != CONNECTION_OPEN || (self->messages >= 0 && !is_due) ||
        waitpid(self->pid, &status, WNOHANG) <= 0)
        return;
    read_messages(self, now);
    end(self, WIFEXITED(status) ? WEXITSTATUS(status) : SIGNALLED + WTERMSIG(status));
}

/* Not every proxy passes on the end of the input. */
void connection_stop(struct connection *self)
{
    if (self->input >= 0 && !self->sent)
        (void)!write(self->input, "q", 1);
    close_fd(&self->input);
}

void connection_abandon(struct connection *self, const char *reason)
{
    if (self->state == CONNECTION_OPEN && self->pid > 0) {
        kill(-self->pid, SIGKILL);
        waitpid(self->pid, NULL, 0);
    }
    text_format(&self->said, "\n" OWN_PREFIX "%s\n", reason);
    end(self, EXIT_FAILURE);
}

static void explain_kubectl(struct connection *self, const char *complaint, struct error *error)
{
    if (strstr(complaint, "executable file not found"))
        error_set(error,
                  "the agent's image has no glim; run `kubectl glim apply --image REF` with glim's own");
    else if (*complaint)
        error_set(error, "%s", complaint);
    else if (self->status == EXIT_FAILURE && self->last_taken.length)
        error_set(error, "%s", text_string(&self->last_taken));
    else
        error_set(error, self->status > SIGNALLED ? "it was killed; see `kubectl glim status`"
                                                  : "the connection ended early");
    advise_on_refusal(error);
}

void connection_explain(struct connection *self, struct error *error)
{
    CLEANUP(text_free) struct text lines = {0};
    const char *said = text_string(&self->said), *own = NULL;
    for (const char *line = said; line; line = strchr(line, '\n') ? strchr(line, '\n') + 1 : NULL)
        own = starts_with(line, OWN_PREFIX) ? line + strlen(OWN_PREFIX) : own;
    const char *caret = own ? strstr(own, "^\n") : NULL, *complaint = kubectl_complaint(&self->arena, said);
    if (!own || (!caret && !starts_with(complaint, OWN_PREFIX)))
        return explain_kubectl(self, complaint, error);
    char *rest = arena_string(&self->arena, own, caret ? (size_t)(caret + 1 - own) : strcspn(own, "\n"));
    for (const char *line; (line = strsep(&rest, "\n")); text_add(&lines, rest ? "\n" : ""))
        escape_plain(&lines, line);
    error_set(error, "%s", text_string(&lines));
    error->has_excerpt = caret != NULL;
}

void connection_free(struct connection *self)
{
    if (self->state == CONNECTION_OPEN)
        connection_abandon(self, "");
    close_fd(&self->output);
    text_free(&self->said);
    text_free(&self->last_taken);
    arena_free(&self->arena);
    free(self);
}
