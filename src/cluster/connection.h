/* One run of glim in an agent, through `kubectl exec`. Nothing here blocks. */
#pragma once

#include "cluster/kubectl.h"

struct sent_file {
    const char *name;
    int fd;
    uint64_t size;
};

/* What every connection runs. */
struct remote_command {
    struct arguments words; /* from the command's name on, without a target or a duration */
    VEC(struct sent_file) files;
};

/* Where one runs. The strings are copied. */
struct errand {
    const char *source, *node, *agent;
    const char *target; /* the option: "--container=ID" */
    uint64_t duration;  /* 0 for none */
};

struct connection {
    struct errand errand;
    struct arena arena;
    enum {
        CONNECTION_WAITING,
        CONNECTION_OPEN,
        CONNECTION_ENDED, /* kubectl has exited; its output may still be unread */
    } state;
    pid_t pid;
    int status; /* once it has ended */
    int input, output, messages;
    bool has_answered, is_readable;
    size_t file;
    uint64_t sent;     /* of that file */
    uint64_t beat_at;  /* when a sign of life was last sent */
    uint64_t heard_at; /* when it last made progress */
    struct text said;  /* its messages, less those that were taken */
    uint64_t said_at;
    struct text last_taken; /* it is the reason for a failure whose exit status comes late */
};

struct connection *connection_new(const struct errand *errand);
/* With `collects`, `output` is a file that holds everything once it has ended; otherwise a pipe. If this
 * fails, it has ended. */
void connection_open(struct connection *self, const struct kubectl *kubectl,
                     const struct remote_command *command, bool collects);
/* Whether it has files yet to send. */
bool connection_is_sending(const struct connection *self, const struct remote_command *command);
/* Sends what is due, takes in its messages, and notices its end. */
void connection_serve(struct connection *self, const struct remote_command *command, bool has_messages,
                      uint64_t now);
/* Asks the run to end in order. */
void connection_stop(struct connection *self);
/* Ends kubectl at once, for this reason. The run then ends for want of signs of life. */
void connection_abandon(struct connection *self, const char *reason);
/* Why it failed, in one line with the fix; a script's error has its excerpt too. */
void connection_explain(struct connection *self, struct error *error);
void connection_free(struct connection *self);
