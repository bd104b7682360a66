#include "engine/bpf/loader.h"

#include "base/embedded.h"
#include "engine/bpf/diagnose.h"
#include "engine/bpf/links.h"
#include "vm/state.h"

#include <errno.h>
#include <malloc.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    RING_SIZE = 16 * 1024 * 1024,
    UNUSED_RING_SIZE = 64 * 1024,
    MOST_SLOTS = 256,
    /* A map without keys has an entry for each bucket at most. */
    ENTRIES_WITHOUT_KEYS = 2048,
    MOST_ADMITTED = 8192,
    MARKS = 32 * 1024,
    /* A slot is needed for each thread that is asleep or preempted inside a probe. */
    SLOT_MEMORY = 16 * 1024 * 1024,
    SPARE_SLOTS = 32,
    LATER_SLOT_MEMORY = 4 * 1024 * 1024,
    LATER_COUNTERS = 16 * 1024,
    BATONS_FOR_A_CPU = 256,
};

#define FIRST_PID_NAMESPACE 0xeffffffcU

extern const uint8_t bpf_machine_start[], bpf_machine_end[];

uint32_t own_pid_namespace(void)
{
    struct stat status;
    return stat("/proc/self/ns/pid", &status) == 0 && status.st_ino != FIRST_PID_NAMESPACE
               ? (uint32_t)status.st_ino
               : 0;
}

static struct bpf_map *map_named(const struct loaded_machine *machine, const char *name)
{
    return bpf_object__find_map_by_name(machine->object, name);
}

static bool set_entries(const struct loaded_machine *machine, const char *name, size_t count)
{
    return bpf_map__set_max_entries(map_named(machine, name), (uint32_t)MAX(count, 1)) == 0;
}

/* A table that is not needed must still exist. */
static bool size_table(const struct loaded_machine *machine, const char *name, uint32_t key, uint32_t value)
{
    return bpf_map__set_key_size(map_named(machine, name), MAX(key, 1)) == 0 &&
           bpf_map__set_value_size(map_named(machine, name), MAX(value, 1)) == 0 &&
           set_entries(machine, name, key && value ? vm_table_capacity(key + value) : 0);
}

static uint64_t operations_of(const struct plan *plan)
{
    uint64_t operations = 0;
    vec_each (instruction, &plan->code)
        operations |= VM_BIT(instruction->operation % 64);
    return operations;
}

static bool share(const struct loaded_machine *machine, const struct loaded_machine *owner, const char *name)
{
    return !owner || bpf_map__reuse_fd(map_named(machine, name), bpf_map__fd(map_named(owner, name))) == 0;
}

static bool share_maps(const struct loaded_machine *machine, const struct machine_order *order)
{
    static const char *const common[] = {"ring", ".bss", "counters", "spending", "admitted", "batons"},
                             *const of_a_batch[] = {"slots", "stash"};
    bool ok = share(machine, order->with_table, "table") && share(machine, order->with_marks, "marks");
    for (size_t i = 0; i < COUNT_OF(common); i++)
        ok = ok && share(machine, order->first, common[i]);
    for (size_t i = 0; i < COUNT_OF(of_a_batch); i++)
        ok = ok && share(machine, order->twin, of_a_batch[i]);
    return ok;
}

static bool size_script_maps(struct loaded_machine *machine, const struct plan *plan)
{
    const struct vm_limits limits = machine->limits;
    const uint32_t stashed = (uint32_t)sizeof(struct vm_mark_key) + limits.stash;
    machine->memory += limits.stash ? (size_t)vm_table_capacity(stashed) * stashed : 0;
    return size_table(machine, "table", limits.key, limits.value) &&
           (!plan->keyless_maps || plan->waits ||
            set_entries(machine, "table",
                        MIN(vm_table_capacity(limits.key + limits.value),
                            (size_t)plan->keyless_maps * ENTRIES_WITHOUT_KEYS))) &&
           size_table(machine, "stash", sizeof(struct vm_mark_key), limits.stash);
}

/* Clearing memory is much of the time that loading takes, so a plan gets only what it can use. */
static bool configure_maps(struct loaded_machine *machine, const struct machine_order *order)
{
    const struct plan *plan = order->plan;
    const struct scope_rule scope = order->scope;
    const bool is_later = order->first && order->twin != order->first;
    const uint32_t slot_size = (uint32_t)(BPF_SLOT_HEADER + VM_BYTES(order->limits)),
                   cpus = (uint32_t)MAX(libbpf_num_possible_cpus(), 1);
    struct bpf_settings settings = {
        .operations = operations_of(plan),
        .limits = order->limits,
        .runs_scripts = plan->runs_scripts,
        .slots = MAX(MIN((is_later ? LATER_SLOT_MEMORY : SLOT_MEMORY) / slot_size, MOST_SLOTS),
                     cpus + SPARE_SLOTS),
        .watermark = machine->ring_size / 16,
        .pid_namespace = own_pid_namespace(),
        .own_pid = (uint32_t)getpid(),
        .admits_descendants = scope.descendants,
        .admits_cgroup = scope.cgroup != 0,
        .admits_program = scope.program_size != 0,
    };
    machine->memory = (size_t)settings.slots * slot_size + vec_bytes(&plan->code);
    machine->has_marks = settings.operations & VM_BIT(VM_MARK) || plan->actions.count;
    machine->counter_room = plan->counter_count + LATER_COUNTERS;
    return bpf_map__set_initial_value(map_named(machine, ".rodata"), &settings, sizeof settings) == 0 &&
           bpf_map__set_value_size(map_named(machine, "slots"), slot_size) == 0 &&
           set_entries(machine, "slots", settings.slots) && set_entries(machine, "code", plan->code.count) &&
           set_entries(machine, "marks", machine->has_marks ? MARKS : 0) &&
           set_entries(machine, "ring", machine->ring_size) &&
           set_entries(machine, "counters", machine->counter_room) &&
           set_entries(machine, "batons", (size_t)cpus * BATONS_FOR_A_CPU) &&
           set_entries(machine, "admitted",
                       plan->kernel_sites.count || scope.descendants || scope.program_size ? MOST_ADMITTED
                                                                                           : 0) &&
           size_script_maps(machine, plan) && share_maps(machine, order);
}

static struct bpf_program *uprobe_program(const struct loaded_machine *machine, const struct plan *plan)
{
    return bpf_object__find_program_by_name(machine->object, plan->runs_scripts ? "run_script" : "run_trace");
}

static bool configure_programs(const struct loaded_machine *machine, const struct machine_order *order)
{
    const struct plan *plan = order->plan;
    struct bpf_program *uprobe = uprobe_program(machine, plan), *program,
                       *template = bpf_object__find_program_by_name(machine->object, "run_template");
    bool needs_template = !order->first && (plan->runs_directly || plan->kernel_sites.count);
    bool needs_uprobe = !needs_template && !plan->syscalls;
    vec_each (module, &plan->modules)
        needs_uprobe |= (*module)->sites.count > 0;
    bpf_object__for_each_program (program, machine->object) {
        bpf_program__set_autoload(program,
                                  program == template ? needs_template : program == uprobe && needs_uprobe);
    }
    return !order->multi ||
           bpf_program__set_expected_attach_type(uprobe, (enum bpf_attach_type)ATTACH_UPROBE_MULTI) == 0;
}

static void *map_memory(const struct loaded_machine *machine, const char *name, size_t size)
{
    void *memory =
        mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, bpf_map__fd(map_named(machine, name)), 0);
    return memory == MAP_FAILED ? NULL : memory;
}

bool prepare_libbpf(struct error *error)
{
    if (!kernel_has_btf())
        return fail(error,
                    "this kernel has no BTF in /sys/kernel/btf; use one built with CONFIG_DEBUG_INFO_BTF");
    if (!getenv("GLIM_LIBBPF_LOG"))
        libbpf_set_print(NULL);
    return true;
}

bool machine_load(struct loaded_machine *machine, const struct machine_order *order, struct error *error)
{
    const struct plan *plan = order->plan;
    if (!prepare_libbpf(error))
        return false;
    machine->limits = order->limits;
    machine->ring_size = order->first ? order->first->ring_size
                         : operations_of(plan) & VM_BIT(VM_EMIT) || !plan->runs_scripts || plan->waits
                             ? RING_SIZE
                             : UNUSED_RING_SIZE;
    CLEANUP(text_free) struct text file = embedded_unpack(bpf_machine_start, bpf_machine_end);
    LIBBPF_OPTS(bpf_object_open_opts, options, .object_name = "glim");
    machine->object = bpf_object__open_mem(file.bytes, file.length, &options);
    if (!machine->object || !configure_maps(machine, order) || !configure_programs(machine, order) ||
        bpf_object__load(machine->object) != 0)
        return diagnose_refusal("load glim's BPF program, which needs Linux 6.1 or later", errno, error);
    malloc_trim(0); /* the kernel's BTF is no longer needed */
    machine->uprobe_program = bpf_program__fd(uprobe_program(machine, plan));
    machine->ring = bpf_map__fd(map_named(machine, "ring"));
    machine->stash = bpf_map__fd(map_named(machine, "stash"));
    machine->table = bpf_map__fd(map_named(machine, "table"));
    machine->counters = bpf_map__fd(map_named(machine, "counters"));
    machine->spending = bpf_map__fd(map_named(machine, "spending"));
    machine->admitted = bpf_map__fd(map_named(machine, "admitted"));
    machine->status = order->first ? NULL : map_memory(machine, ".bss", sizeof *machine->status);
    void *code = order->first || machine->status ? map_memory(machine, "code", vec_bytes(&plan->code)) : NULL;
    if (!code)
        return fail_errno(error, errno, "cannot map the BPF program's memory");
    memcpy(code, plan->code.items, vec_bytes(&plan->code));
    munmap(code, vec_bytes(&plan->code));
    return true;
}

void machine_unload(struct loaded_machine *machine)
{
    if (machine->status)
        munmap(machine->status, sizeof *machine->status);
    bpf_object__close(machine->object);
}
