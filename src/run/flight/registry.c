#include "run/flight/registry.h"

#include "base/match.h"
#include "target/cgroup.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/syscall.h>
#include <unistd.h>

#define EDITION (UINT64_C(0x676c696d) << 32 | (uint64_t)sizeof(struct recorder_card) << 8 | 2)

enum {
    STOP_PATIENCE_MS = 20000,
    TURN_PATIENCE_MS = 120000,
    TURN_POLL_MS = 10,
    ENTER_ATTEMPTS = 10,
    READ_ATTEMPTS = 10,
};

const char *registry_folder(void)
{
    const char *chosen = getenv("GLIM_RUN_DIR");
    return chosen && *chosen ? chosen : "/run/glim";
}

static void write_given(const struct target_choice *choice, char *out)
{
    CLEANUP(text_free) struct text text = {0};
    vec_each (pid, &choice->pids)
        text_format(&text, "%s%d", text.length ? "," : "-p ", *pid);
    const char *const forms[][2] = {
        {"--exe", choice->executable}, {"--cgroup", choice->cgroup},
        {"--unit", choice->unit},      {"--container", choice->container},
        {"--pod", choice->pod},        {"--", choice->command ? choice->command[0] : NULL}};
    for (size_t i = 0; i < COUNT_OF(forms); i++)
        if (forms[i][1])
            text_format(&text, "%s %s", forms[i][0], forms[i][1]);
    snprintf(out, CARD_TEXT, "%s", choice->everything ? "--all" : text_string(&text));
}

void card_name_target(struct recorder_card *card, const struct target_choice *choice,
                      const struct targets *targets)
{
    const char *path = targets->roster.path;
    char real[PATH_MAX];
    write_given(choice, card->given);
    if (targets_command(targets))
        snprintf(card->resolved, CARD_TEXT, "-p %d", targets_command(targets)->pid);
    else
        snprintf(card->resolved, CARD_TEXT, "%.*s", CARD_TEXT - 1,
                 !path                  ? card->given
                 : realpath(path, real) ? real
                                        : path);
}

/* Whoever could write there could make a dump read any BPF map, or a stop signal any process. */
static bool check_folder(struct error *error)
{
    struct stat status;
    if (stat(registry_folder(), &status) != 0)
        return fail_errno(error, errno, "cannot use %s", registry_folder());
    if (status.st_uid != geteuid())
        return fail(error,
                    "%s is another user's; run glim as that user, or name another folder in GLIM_RUN_DIR",
                    registry_folder());
    return true;
}

static struct flock whole_file(void)
{
    return (struct flock){.l_type = F_WRLCK, .l_whence = SEEK_SET};
}

static bool refuse_second(const char *what, struct error *error)
{
    return fail(error,
                "%s is already being recorded, and that goes on; `glim flight status` shows it, and `glim "
                "flight stop` ends it",
                what);
}

static bool is_recorded(const struct recorder_card *card)
{
    struct card_list others = {0};
    bool any = false;
    registry_find(NULL, &(struct target_choice){0}, &others, &(struct error){0});
    vec_each (other, &others)
        any |= same(other->resolved, card->resolved);
    vec_free(&others);
    return any;
}

static void write_path(const struct recorder_card *card, struct text *out)
{
    text_format(out, "%s/%016lx.recorder", registry_folder(),
                hash_string(*card->name ? card->name : card->resolved));
}

bool registry_make(struct error *error)
{
    if (mkdir(registry_folder(), 0700) != 0 && errno != EEXIST)
        return fail_errno(error, errno, "cannot make %s; run glim as root, with sudo", registry_folder());
    return check_folder(error);
}

bool registry_enter(struct registration *registration, const struct recorder_card *card, struct error *error)
{
    *registration = (struct registration){.fd = -1};
    if (is_recorded(card))
        return refuse_second(card->given, error);
    write_path(card, &registration->path);
    /* A recorder that is leaving may remove the file between its opening and its locking. */
    for (int attempt = 0; attempt < ENTER_ATTEMPTS; attempt++) {
        struct flock lock = whole_file();
        struct stat status;
        int fd = open(text_string(&registration->path), O_RDWR | O_CREAT | O_CLOEXEC | O_NOFOLLOW, 0600);
        if (fd < 0)
            break;
        const bool is_locked = fcntl(fd, F_SETLK, &lock) == 0;
        if (is_locked && fstat(fd, &status) == 0 && status.st_nlink && ftruncate(fd, 0) == 0 &&
            (errno = posix_fallocate(fd, 0, sizeof *card)) == 0) {
            registration->fd = fd;
            return true;
        }
        close_fd(&fd);
        if (!is_locked)
            return refuse_second(*card->name ? card->name : card->given, error);
    }
    return fail_errno(error, errno, "cannot write in %s", registry_folder());
}

int registry_take_turn(struct error *error)
{
    int folder = open(registry_folder(), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (folder < 0)
        return error_set_errno(error, errno, "cannot use %s", registry_folder()), -1;
    for (int waited = 0; flock(folder, LOCK_EX | LOCK_NB) != 0; waited += TURN_POLL_MS) {
        if (errno != EWOULDBLOCK || waited >= TURN_PATIENCE_MS) {
            error_set_errno(error, errno,
                            "cannot lock %s, perhaps since another recorder is stuck in its start",
                            registry_folder());
            close_fd(&folder);
            break;
        }
        poll(NULL, 0, TURN_POLL_MS);
    }
    return folder;
}

struct switchboard_ids registry_switchboard(void)
{
    struct card_list cards = {0};
    struct switchboard_ids ids = {0};
    registry_find(NULL, &(struct target_choice){0}, &cards, &(struct error){0});
    vec_each (card, &cards)
        ids = card->has_containers ? card->switchboard : ids;
    vec_free(&cards);
    return ids;
}

void registry_publish(const struct registration *registration, struct recorder_card *card)
{
    card->edition = EDITION;
    (void)!pwrite(registration->fd, card, sizeof *card, 0);
}

static off_t place_of_note(uint32_t ring)
{
    return (off_t)(sizeof(struct recorder_card) + ring * sizeof(struct ring_note));
}

void registry_publish_note(const struct registration *registration, uint32_t ring,
                           const struct ring_note *note)
{
    (void)!pwrite(registration->fd, note, sizeof *note, place_of_note(ring));
}

/* It may be being written, so it counts once it reads the same twice. */
bool registry_read_note(const struct recorder_card *card, uint32_t ring, struct ring_note *out)
{
    CLEANUP(text_free) struct text path = {0};
    write_path(card, &path);
    CLEANUP(close_fd) int fd = open(text_string(&path), O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK);
    uint8_t reads[2][sizeof *out];
    for (int i = 0; fd >= 0 && i < READ_ATTEMPTS; i++) {
        if (pread(fd, reads[i % 2], sizeof *out, place_of_note(ring)) != sizeof *out)
            return false;
        if (i && memcmp(reads[0], reads[1], sizeof *out) == 0) {
            memcpy(out, reads[0], sizeof *out);
            return true;
        }
    }
    return false;
}

void registry_leave(struct registration *registration)
{
    if (registration->fd >= 0)
        unlink(text_string(&registration->path));
    close_fd(&registration->fd);
    text_free(&registration->path);
}

static int open_card(int folder, const char *name, int access)
{
    return ends_with(name, ".recorder") ? openat(folder, name, access | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK)
                                        : -1;
}

void registry_sweep(void)
{
    DIR *folder = opendir(registry_folder());
    if (!folder)
        return;
    for (const struct dirent *entry; (entry = readdir(folder));) {
        CLEANUP(close_fd) int fd = open_card(dirfd(folder), entry->d_name, O_RDWR);
        struct flock lock = whole_file();
        if (fd >= 0 && fcntl(fd, F_SETLK, &lock) == 0)
            unlinkat(dirfd(folder), entry->d_name, 0);
    }
    closedir(folder);
}

/* The lock gives the recorder's pid in this process's namespace. */
static bool read_card(int folder, const char *name, struct recorder_card *card)
{
    CLEANUP(close_fd) int fd = open_card(folder, name, O_RDONLY);
    struct flock lock = whole_file();
    *card = (struct recorder_card){0};
    if (fd < 0 || fcntl(fd, F_GETLK, &lock) != 0 || lock.l_type == F_UNLCK ||
        pread(fd, card, sizeof *card, 0) < 0 || !card->edition)
        return false;
    if (card->edition != EDITION) {
        say("process %d is a recorder of another version of glim; use that version, or end it with kill",
            lock.l_pid);
        return false;
    }
    card->pid = lock.l_pid;
    return true;
}

static bool has_pids(const struct recorder_card *card, const struct target_choice *choice)
{
    size_t found = 0;
    vec_each (pid, &choice->pids)
        for (size_t i = 0; i < MIN(card->portrait.count, PORTRAIT_TARGETS); i++)
            found += card->portrait.targets[i].pid == *pid;
    return found && found == choice->pids.count;
}

/* The target may be gone, and then only the words for it are left. */
static void resolve(const struct target_choice *choice, struct text *out)
{
    char path[PATH_MAX];
    enum cgroup_naming naming;
    const char *name = target_choice_cgroup(choice, &naming);
    if (name && !cgroup_find(naming, name, out, &(struct error){0}))
        out->length = 0;
    const bool exists = realpath(choice->executable ? choice->executable : text_string(out), path) != NULL;
    out->length = 0;
    text_add(out, exists ? path : "");
}

static bool has_target(const struct recorder_card *card, const struct target_choice *choice,
                       const char *given, const char *resolved)
{
    const char *leaf = strrchr(card->resolved, '/');
    return !*given || same(card->given, given) || same(card->resolved, resolved) || has_pids(card, choice) ||
           (choice->cgroup && same(card->resolved, choice->cgroup)) ||
           (choice->container && starts_with(card->given, "--container") && leaf &&
            strstr(leaf, choice->container));
}

static int by_start(const void *left, const void *right)
{
    return COMPARE(((const struct recorder_card *)left)->started,
                   ((const struct recorder_card *)right)->started);
}

bool registry_find(const char *name, const struct target_choice *choice, struct card_list *out,
                   struct error *error)
{
    char given[CARD_TEXT];
    CLEANUP(text_free) struct text resolved = {0};
    struct recorder_card card;
    if (access(registry_folder(), F_OK) != 0 && errno == ENOENT)
        return true;
    if (!check_folder(error))
        return false;
    DIR *folder = opendir(registry_folder());
    if (!folder)
        return fail_errno(error, errno, "cannot read %s", registry_folder());
    write_given(choice, given);
    resolve(choice, &resolved);
    for (const struct dirent *entry; (entry = readdir(folder));)
        if (read_card(dirfd(folder), entry->d_name, &card) && (!name || same(name, card.name)) &&
            has_target(&card, choice, given, text_string(&resolved)))
            vec_push(out, card);
    closedir(folder);
    vec_sort(out, by_start);
    return true;
}

bool registry_stop(const struct recorder_card *card, struct error *error)
{
    if (card->pid <= 0)
        return fail(error, "the recorder runs in another pid namespace; stop it from there");
    CLEANUP(close_fd) int process = (int)syscall(SYS_pidfd_open, card->pid, 0);
    if (process < 0 || syscall(SYS_pidfd_send_signal, process, SIGTERM, NULL, 0) != 0)
        return errno == ESRCH || fail_errno(error, errno, "cannot stop the recorder, process %d", card->pid);
    return poll(&(struct pollfd){.fd = process, .events = POLLIN}, 1, STOP_PATIENCE_MS) > 0 ||
           fail(error, "the recorder, process %d, does not stop; kill -9 ends it safely", card->pid);
}
