#include "engine/bpf/syscalls/tap.h"

#include "base/embedded.h"
#include "base/match.h"
#include "engine/bpf/diagnose.h"
#include "engine/bpf/loader.h"

#include <bpf/bpf.h>
#include <errno.h>
#include <linux/membarrier.h>
#include <malloc.h>
#include <sys/mman.h>
#include <sys/random.h>
#include <sys/syscall.h>
#include <unistd.h>

extern const uint8_t bpf_syscalls_start[], bpf_syscalls_end[];

static struct bpf_map *map_named(const struct tap *tap, const char *name)
{
    return bpf_object__find_map_by_name(tap->object, name);
}

int tap_map(const struct tap *tap, const char *name)
{
    return bpf_map__fd(map_named(tap, name));
}

static uint32_t cpu_count(void)
{
    return (uint32_t)MAX(libbpf_num_possible_cpus(), 1);
}

static bool is_needed(const struct tap_order *order, const char *program)
{
    if (switchboard_covers(program) && !starts_with(program, "on_"))
        return order->ring_owner == RINGS_BY_CONTAINER;
    if (same(program, "on_removal"))
        return order->ring_owner == RINGS_BY_CONTAINER ||
               (order->rings > 1 && order->ring_owner != RINGS_BY_PID);
    return order->request->shows_signals || !starts_with(program, "on_signal");
}

static bool configure(struct tap *tap, const struct tap_order *order)
{
    const struct tap_settings settings = {
        .options = order->request->options,
        .pid_namespace = own_pid_namespace(),
        .own_pid = (uint32_t)getpid(),
        .admits_descendants = order->scope.descendants,
        .admits_cgroup = order->scope.cgroup != 0,
        .admits_program = order->scope.program_size != 0,
        .admits_all = order->scope.everything,
        .watermark = order->stream_size / 16,
        .rings = order->rings,
        .ring_size = order->ring_size,
        .ring_owner = order->ring_owner,
        .secret = tap->secret,
    };
    struct bpf_program *program;
    bpf_object__for_each_program (program, tap->object)
        bpf_program__set_autoload(program, is_needed(order, bpf_program__name(program)));
    return bpf_map__set_initial_value(map_named(tap, ".rodata"), &settings, sizeof settings) == 0 &&
           bpf_map__set_max_entries(map_named(tap, "scratch"), cpu_count() * SCRATCH_USERS) == 0 &&
           bpf_map__set_max_entries(map_named(tap, "rings"), MAX(order->rings, 1)) == 0 &&
           bpf_map__set_value_size(map_named(tap, "rings"), (uint32_t)flight_ring_bytes(order->ring_size)) ==
               0 &&
           bpf_map__set_max_entries(map_named(tap, "owners"), MAX(order->rings, 1)) == 0 &&
           bpf_map__set_max_entries(map_named(tap, "offers"), MAX(order->rings, 1)) == 0 &&
           bpf_map__set_max_entries(map_named(tap, "stream"), order->stream_size) == 0 &&
           (order->stream < 0 || bpf_map__reuse_fd(map_named(tap, "stream"), order->stream) == 0);
}

static bool write_recipes(struct tap *tap, const struct recipe_book *book)
{
    bool ok = true;
    for (uint32_t index = 0; ok && index < ABI_COUNT * SYSCALL_NUMBERS; index++)
        ok = bpf_map_update_elem(tap_map(tap, "recipes"), &index,
                                 &book->recipes[index / SYSCALL_NUMBERS][index % SYSCALL_NUMBERS],
                                 BPF_ANY) == 0;
    return ok;
}

static bool attach(struct tap *tap, const struct tap_order *order)
{
    const bool is_of_pod = order->ring_owner == RINGS_BY_CONTAINER;
    struct bpf_program *program;
    bpf_object__for_each_program (program, tap->object) {
        if (!bpf_program__autoload(program) || (is_of_pod && switchboard_covers(bpf_program__name(program))))
            continue;
        struct bpf_link *link = bpf_program__attach(program);
        if (!link)
            return false;
        vec_push(&tap->links, link);
    }
    return !is_of_pod ||
           switchboard_join(&tap->switchboard, order->switchboard, tap->object, order->scope.cgroup);
}

bool tap_open(struct tap *tap, const struct tap_order *order, struct error *error)
{
    if (!prepare_libbpf(error))
        return false;
    if (getrandom(&tap->secret, sizeof tap->secret, 0) < 0)
        return fail_errno(error, errno, "cannot get random bytes");
    CLEANUP(text_free) struct text file = embedded_unpack(bpf_syscalls_start, bpf_syscalls_end);
    LIBBPF_OPTS(bpf_object_open_opts, options, .object_name = "glim_sys");
    tap->object = bpf_object__open_mem(file.bytes, file.length, &options);
    if (!tap->object || !configure(tap, order) || bpf_object__load(tap->object) != 0 ||
        !write_recipes(tap, &order->request->book))
        return diagnose_refusal("load glim's BPF program for system calls, which needs Linux 6.1 or later",
                                errno, error);
    malloc_trim(0); /* the kernel's BTF is no longer needed */
    void *status =
        mmap(NULL, sizeof *tap->status, PROT_READ | PROT_WRITE, MAP_SHARED, tap_map(tap, ".bss"), 0);
    if (status == MAP_FAILED)
        return fail_errno(error, errno, "cannot map the BPF program's memory");
    tap->status = status;
    tap_set_scope(tap, order->scope);
    return attach(tap, order) || diagnose_refusal("attach to the kernel's tracepoints", errno, error);
}

void tap_detach(struct tap *tap)
{
    switchboard_leave(&tap->switchboard);
    vec_each (link, &tap->links)
        bpf_link__destroy(*link);
    if (tap->links.count)
        syscall(SYS_membarrier, MEMBARRIER_CMD_GLOBAL, 0, 0);
    vec_free(&tap->links);
}

void tap_close(struct tap *tap)
{
    tap_detach(tap);
    if (tap->status)
        munmap(tap->status, sizeof *tap->status);
    bpf_object__close(tap->object);
    *tap = (struct tap){0};
}

void tap_switch(struct tap *tap, bool on)
{
    __atomic_store_n(&tap->status->on, on, __ATOMIC_SEQ_CST);
}

void tap_set_scope(struct tap *tap, struct scope_rule scope)
{
    tap->status->cgroup = scope.cgroup;
    tap->status->program_inode = scope.program_inode;
    tap->status->program_size = scope.program_size;
}

void tap_admit(struct tap *tap, pid_t pid, bool after_exec)
{
    if (after_exec)
        tap->status->held = (uint32_t)pid;
    if (pid > 0 && pid < MOST_PIDS)
        __atomic_fetch_or(&tap->status->members[pid / 64], UINT64_C(1) << pid % 64, __ATOMIC_SEQ_CST);
}

void tap_know_goroutines(struct tap *tap, uint64_t inode, const struct goroutine_layout *layout)
{
    tap->status->knows_go |= bpf_map_update_elem(tap_map(tap, "go_layouts"), &inode, layout, BPF_ANY) == 0;
}

void tap_offer_ring(struct tap *tap, uint32_t index)
{
    if (bpf_map_update_elem(tap_map(tap, "offers"), NULL, &index, BPF_ANY) == 0)
        __atomic_fetch_add(&tap->status->rings_offered, 1, __ATOMIC_SEQ_CST);
}

void tap_assign_ring(struct tap *tap, uint32_t index, uint64_t owner)
{
    bpf_map_update_elem(tap_map(tap, "owners"), &owner, &index, BPF_ANY);
}

uint64_t tap_lost(const struct tap *tap)
{
    return tap->status ? __atomic_load_n(&tap->status->lost, __ATOMIC_ACQUIRE) : 0;
}

uint64_t tap_spent(const struct tap *tap, uint64_t *calls)
{
    const uint32_t cpus = cpu_count();
    struct tap_tally *each = allocate_zeroed(cpus, sizeof *each), total = {0};
    bpf_map_lookup_elem(tap_map(tap, "tallies"), &(uint32_t){0}, each);
    for (uint32_t cpu = 0; cpu < cpus; cpu++) {
        total.calls += each[cpu].calls;
        total.reads += each[cpu].reads;
    }
    free(each);
    *calls = total.calls;
    return total.calls * SYSCALL_COST + total.reads * SYSCALL_READ_COST;
}
