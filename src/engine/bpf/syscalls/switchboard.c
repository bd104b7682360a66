#include "engine/bpf/syscalls/switchboard.h"

#include "base/match.h"
#include "engine/bpf/syscalls/rings.h"

#include <bpf/bpf.h>
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <unistd.h>

static const struct {
    const char *tracepoint, *first, *relay, *receiver;
} ends[CALL_ENDS] = {{"sys_enter", "switch_entry", "relay_entry", "on_entry"},
                     {"sys_exit", "switch_exit", "relay_exit", "on_exit"}};

bool switchboard_covers(const char *program)
{
    bool covers = false;
    for (int end = 0; end < CALL_ENDS; end++)
        covers |= same(program, ends[end].first) || same(program, ends[end].relay) ||
                  same(program, ends[end].receiver);
    return covers;
}

static int program_of(struct bpf_object *object, const char *name)
{
    return bpf_program__fd(bpf_object__find_program_by_name(object, name));
}

static void close_parts(struct switchboard *board)
{
    for (int part = 0; part < BOARD_PARTS; part++)
        if (board->ids.of[part])
            close_fd(&board->parts[part]);
    *board = (struct switchboard){0};
}

static bool open_known(struct switchboard *board, struct switchboard_ids known)
{
    for (int part = 0; part < BOARD_PARTS; part++) {
        board->parts[part] =
            (part < CALL_ENDS ? bpf_link_get_fd_by_id : bpf_map_get_fd_by_id)(known.of[part]);
        if (board->parts[part] < 0)
            return false;
        board->ids.of[part] = known.of[part];
    }
    return true;
}

static uint32_t link_id(int link)
{
    struct bpf_link_info info = {0};
    return bpf_obj_get_info_by_fd(link, &info, &(uint32_t){sizeof info}) == 0 ? info.id : 0;
}

static bool open_new(struct switchboard *board, struct bpf_object *object)
{
    for (int part = 0; part < BOARD_PARTS; part++) {
        const char *map = part == BOARD_LINES ? "lines" : "relays";
        board->parts[part] =
            part < CALL_ENDS
                ? bpf_raw_tracepoint_open(ends[part].tracepoint, program_of(object, ends[part].first))
                : fcntl(bpf_object__find_map_fd_by_name(object, map), F_DUPFD_CLOEXEC, 0);
        if (board->parts[part] < 0)
            return false;
        board->ids.of[part] = (part < CALL_ENDS ? link_id : rings_map_id)(board->parts[part]);
    }
    return true;
}

/* The line goes last, since another recorder may take its number at once. */
static void hang_up(const struct switchboard *board, uint64_t cgroup, uint32_t line)
{
    for (uint32_t end = 0; end < CALL_ENDS; end++)
        bpf_map_delete_elem(board->parts[BOARD_RELAYS], &(uint32_t){line * CALL_ENDS + end});
    bpf_map_delete_elem(board->parts[BOARD_LINES], &cgroup);
}

/* Also frees the lines of recorders that were killed. False if all are taken. */
static bool choose_line(struct switchboard *board, uint64_t cgroup)
{
    uint64_t cgroups[MOST_LINES], batch;
    struct switchboard_line lines[MOST_LINES];
    bool is_taken[MOST_LINES] = {0};
    uint32_t count = MOST_LINES;
    if (bpf_map_lookup_batch(board->parts[BOARD_LINES], NULL, &batch, cgroups, lines, &count, NULL) != 0 &&
        errno != ENOENT)
        return false;
    for (uint32_t i = 0; i < count; i++) {
        if (cgroups[i] == cgroup || (kill((pid_t)lines[i].recorder, 0) != 0 && errno == ESRCH))
            hang_up(board, cgroups[i], lines[i].number);
        else
            is_taken[lines[i].number % MOST_LINES] = true;
    }
    while (board->line < MOST_LINES && is_taken[board->line])
        board->line++;
    return board->line < MOST_LINES;
}

static bool put_program(int map, uint32_t index, int program)
{
    return bpf_map_update_elem(map, &index, &program, BPF_ANY) == 0;
}

bool switchboard_join(struct switchboard *board, struct switchboard_ids known, struct bpf_object *object,
                      uint64_t cgroup)
{
    if (!open_known(board, known) || !choose_line(board, cgroup)) {
        close_parts(board);
        if (!open_new(board, object))
            return false;
    }
    board->cgroup = cgroup;
    for (uint32_t end = 0; end < CALL_ENDS; end++)
        if (!put_program(bpf_object__find_map_fd_by_name(object, "receivers"), end,
                         program_of(object, ends[end].receiver)) ||
            !put_program(board->parts[BOARD_RELAYS], board->line * CALL_ENDS + end,
                         program_of(object, ends[end].relay)))
            return false;
    const struct switchboard_line line = {board->line, (uint32_t)getpid()};
    return bpf_map_update_elem(board->parts[BOARD_LINES], &cgroup, &line, BPF_ANY) == 0;
}

void switchboard_leave(struct switchboard *board)
{
    if (board->cgroup)
        hang_up(board, board->cgroup, board->line);
    close_parts(board);
}
