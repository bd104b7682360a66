#include "engine/bpf/bpf_engine.h"

#include "engine/bpf/diagnose.h"
#include "engine/bpf/ring.h"
#include "engine/bpf/self_test.h"
#include "engine/bpf/shared.h"
#include "vm/state.h"

#include <bpf/libbpf.h>
#include <errno.h>
#include <malloc.h>
#include <sys/mman.h>
#include <sys/stat.h>

enum {
    RING_SIZE = 16 * 1024 * 1024,
    WATERMARK = RING_SIZE / 16,
    MARKS = 32 * 1024,
    /* A slot is needed for each thread that is asleep or preempted inside a probe. */
    SLOT_MEMORY = 16 * 1024 * 1024,
    SPARE_SLOTS = 32,
};

#define FIRST_PID_NAMESPACE 0xeffffffcU

extern const char bpf_machine_start[], bpf_machine_end[];

struct bpf_engine {
    struct engine engine;
    struct bpf_object *object;
    int program;
    struct bpf_status *status;
    struct ring ring;
    struct links links;
    enum {
        UNTESTED,
        WORKS,
        FAILS
    } fast_return;
};

static struct bpf_engine *self_of(const struct engine *engine)
{
    return (struct bpf_engine *)engine;
}

static bool fast_return_works(struct engine *engine)
{
    struct bpf_engine *self = self_of(engine);
    struct error unused;
    if (self->fast_return == UNTESTED)
        self->fast_return = self_test_return_probe(&self->links, &unused) == SELF_TEST_PASSED ? WORKS : FAILS;
    return self->fast_return == WORKS;
}

static uint32_t own_pid_namespace(void)
{
    struct stat status;
    return stat("/proc/self/ns/pid", &status) == 0 && status.st_ino != FIRST_PID_NAMESPACE
               ? (uint32_t)status.st_ino
               : 0;
}

static struct bpf_map *map_named(const struct bpf_engine *self, const char *name)
{
    return bpf_object__find_map_by_name(self->object, name);
}

static bool configure(struct bpf_engine *self, const struct plan *plan)
{
    uint32_t slot_size = (uint32_t)(BPF_SLOT_HEADER + VM_BYTES(plan->machine_limits));
    int cpus = libbpf_num_possible_cpus();
    struct bpf_settings settings = {
        .limits = plan->machine_limits,
        .slots = MAX(SLOT_MEMORY / slot_size, (uint32_t)MAX(cpus, 1) + SPARE_SLOTS),
        .watermark = WATERMARK,
        .pid_namespace = own_pid_namespace(),
    };
    struct bpf_program *program = bpf_object__find_program_by_name(self->object, "run");
    return bpf_map__set_initial_value(map_named(self, ".rodata"), &settings, sizeof settings) == 0 &&
           bpf_map__set_value_size(map_named(self, "slots"), slot_size) == 0 &&
           bpf_map__set_max_entries(map_named(self, "slots"), settings.slots) == 0 &&
           bpf_map__set_max_entries(map_named(self, "code"), (uint32_t)plan->code.count) == 0 &&
           bpf_map__set_max_entries(map_named(self, "marks"), MARKS) == 0 &&
           bpf_map__set_max_entries(map_named(self, "ring"), RING_SIZE) == 0 &&
           (!self->links.multi ||
            bpf_program__set_expected_attach_type(program, (enum bpf_attach_type)ATTACH_UPROBE_MULTI) == 0);
}

static void *map_memory(const struct bpf_engine *self, const char *name, size_t size)
{
    void *memory =
        mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, bpf_map__fd(map_named(self, name)), 0);
    return memory == MAP_FAILED ? NULL : memory;
}

static bool load(struct engine *engine, const struct plan *plan, struct error *error)
{
    struct bpf_engine *self = self_of(engine);
    CLEANUP(close_fd) int trial = links_empty_program(&self->links);
    if (trial < 0)
        return diagnose_refusal("load a BPF program", errno, error);
    if (!kernel_has_btf())
        return fail(error,
                    "this kernel has no BTF in /sys/kernel/btf; use one built with CONFIG_DEBUG_INFO_BTF");
    if (!getenv("GLIM_LIBBPF_LOG"))
        libbpf_set_print(NULL);
    LIBBPF_OPTS(bpf_object_open_opts, options, .object_name = "glim");
    self->object =
        bpf_object__open_mem(bpf_machine_start, (size_t)(bpf_machine_end - bpf_machine_start), &options);
    if (!self->object || !configure(self, plan) || bpf_object__load(self->object) != 0)
        return diagnose_refusal("load glim's BPF program, which needs Linux 6.1 or later", errno, error);
    malloc_trim(0); /* the kernel's BTF is no longer needed */
    self->program = bpf_program__fd(bpf_object__find_program_by_name(self->object, "run"));
    self->status = map_memory(self, ".bss", sizeof *self->status);
    void *code = self->status ? map_memory(self, "code", vec_bytes(&plan->code)) : NULL;
    if (!code)
        return fail_errno(error, errno, "cannot map the BPF program's memory");
    memcpy(code, plan->code.items, vec_bytes(&plan->code));
    munmap(code, vec_bytes(&plan->code));
    if (!ring_open(&self->ring, bpf_map__fd(map_named(self, "ring")), RING_SIZE, plan->machine_limits.record,
                   error))
        return false;
    engine->wake_fd = self->ring.wake_fd;
    return true;
}

static bool attach_kind(struct links *links, int program, const struct plan_module *module,
                        struct probe_set probes, struct error *error)
{
    uint64_t *offsets = allocate_zeroed(2 * module->sites.count, sizeof *offsets),
             *cookies = offsets + module->sites.count;
    vec_each (site, &module->sites) {
        if (site->on_return == probes.on_return) {
            offsets[probes.count] = site->file_offset;
            cookies[probes.count++] = site->pc;
        }
    }
    probes.offsets = offsets;
    probes.cookies = cookies;
    bool attached = links_attach(links, program, &probes, error);
    free(offsets);
    return attached;
}

bool bpf_attach_sites(struct links *links, int program, const struct plan_module *module, pid_t pid,
                      struct error *error)
{
    struct probe_set probes = {.file = module->module->image->fd, .pid = pid};
    struct probe_set returns = probes;
    returns.on_return = true;
    return attach_kind(links, program, module, probes, error) &&
           attach_kind(links, program, module, returns, error);
}

static bool attach(struct engine *engine, const struct plan_module *module, pid_t pid, struct error *error)
{
    return bpf_attach_sites(&self_of(engine)->links, self_of(engine)->program, module, pid, error);
}

static void set_recording(struct engine *engine, bool on)
{
    __atomic_store_n(&self_of(engine)->status->recording, on, __ATOMIC_SEQ_CST);
}

static void detach(struct engine *engine)
{
    links_close(&self_of(engine)->links);
}

static bool read_records(struct engine *engine, struct record_reader reader)
{
    return ring_read(&self_of(engine)->ring, reader);
}

static uint64_t lost(const struct engine *engine)
{
    return __atomic_load_n(&self_of(engine)->status->lost, __ATOMIC_ACQUIRE);
}

static void close_engine(struct engine *engine)
{
    struct bpf_engine *self = self_of(engine);
    links_close(&self->links);
    ring_close(&self->ring);
    if (self->status)
        munmap(self->status, sizeof *self->status);
    bpf_object__close(self->object);
    free(self);
}

struct engine *bpf_engine_new(void)
{
    static const struct engine_operations operations = {
        fast_return_works, load, attach, set_recording, detach, read_records, lost, close_engine};
    struct bpf_engine *self = allocate_zeroed(1, sizeof *self);
    self->engine = (struct engine){&operations, -1};
    self->ring.wake_fd = -1;
    links_init(&self->links);
    return &self->engine;
}
