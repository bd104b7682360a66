#include "engine/bpf/kernel_probes.h"

#include "base/match.h"
#include "engine/bpf/diagnose.h"

#include <bpf/bpf.h>
#include <errno.h>
#include <unistd.h>

enum {
    RETURN_PROBE = 1,
    /* From this many on, kprobes share a link: each of their own takes tens of milliseconds to remove. */
    MANY_KPROBES = 4,
};

struct placing {
    struct kernel_probes *probes;
    struct links *links;
    struct refusal_sink sink;
    struct error *error;
    /* The kind that was last refused, and why the kernel does not offer it at all, if so. Finding out is
     * slow. */
    int refused_kind;
    struct error not_offered;
};

/* Negative, with errno set, if the kernel refuses it. */
static int program_for(struct kernel_probes *probes, struct instance instance)
{
    const struct loaded_instance *found = NULL;
    vec_each (loaded, &probes->loaded)
        if (loaded->instance.entry == instance.entry && loaded->instance.multi == instance.multi &&
            loaded->instance.function == instance.function && loaded->instance.cookie == instance.cookie &&
            loaded->instance.copy == instance.copy)
            found = loaded;
    if (!found) {
        int program = instance_load(probes->object, instance);
        found = vec_push(&probes->loaded, (struct loaded_instance){instance, program < 0 ? -errno : program});
    }
    errno = found->program < 0 ? -found->program : 0;
    return found->program;
}

static uint64_t cookie_of(const struct kernel_site *site)
{
    enum trap trap = site->point.kind == KERNEL_PROFILE ? TRAP_SAMPLE : TRAP_KERNEL;
    return (union cookie){.pc = site->pc, .group = (uint8_t)site->group, .trap = trap}.word;
}

/* Sites that share a tracepoint need different programs: taking a program off removes every use of it there.
 */
static uint32_t earlier_uses(const struct plan *plan, const struct kernel_site *site)
{
    uint32_t count = 0;
    for (const struct kernel_site *other = plan->kernel_sites.items; other != site; other++)
        count += other->point.kind == site->point.kind && other->point.id == site->point.id &&
                 (site->point.kind == KERNEL_TRACEPOINT || same(other->point.name, site->point.name));
    return count;
}

static struct instance instance_of(const struct plan *plan, const struct kernel_site *site)
{
    switch (site->point.kind) {
    case KERNEL_TRACEPOINT:
        return (struct instance){.entry = ENTRY_TRACEPOINT, .copy = earlier_uses(plan, site)};
    case KERNEL_RAW_TRACEPOINT:
        return (struct instance){
            .entry = ENTRY_RAW_TRACEPOINT, .cookie = cookie_of(site), .copy = earlier_uses(plan, site)};
    case KERNEL_KPROBE:
    case KERNEL_KRETPROBE:
        return (struct instance){.entry = ENTRY_KPROBE};
    case KERNEL_FENTRY:
    case KERNEL_FEXIT:
        return (struct instance){.entry = site->point.kind == KERNEL_FENTRY ? ENTRY_FENTRY : ENTRY_FEXIT,
                                 .function = (uint32_t)site->point.id,
                                 .cookie = cookie_of(site)};
    default:
        return (struct instance){.entry = ENTRY_SAMPLE};
    }
}

static bool keep(struct links *links, int link)
{
    if (link >= 0)
        vec_push(&links->fds, link);
    return link >= 0;
}

static bool attach_sampler(struct links *links, int program, const struct kernel_site *site)
{
    struct perf_event_attr event = {
        .type = PERF_TYPE_SOFTWARE,
        .config = site->point.kind == KERNEL_PROFILE ? PERF_COUNT_SW_CPU_CLOCK : site->point.id,
        .sample_period = MAX(site->point.period, 1),
    };
    for (int cpu = 0, cpus = libbpf_num_possible_cpus(); cpu < cpus; cpu++)
        if (!links_attach_event(links, program, event, -1, cpu, cookie_of(site)) &&
            errno != ENODEV /* offline */)
            return false;
    return true;
}

/* Sets errno on failure. The event of a tracepoint or kprobe names one CPU, but its program runs on all. */
static bool attach_site(struct links *links, int program, const struct kernel_site *site)
{
    const struct kernel_point *point = &site->point;
    struct perf_event_attr event = {0};
    switch (point->kind) {
    case KERNEL_TRACEPOINT:
        event.type = PERF_TYPE_TRACEPOINT;
        event.config = point->id;
        return links_attach_event(links, program, event, -1, 0, cookie_of(site));
    case KERNEL_KPROBE:
    case KERNEL_KRETPROBE:
        event.config = point->kind == KERNEL_KRETPROBE ? RETURN_PROBE : 0;
        event.kprobe_func = (uintptr_t)point->name;
        return event_source_type("kprobe", &event.type) &&
               links_attach_event(links, program, event, -1, 0, cookie_of(site));
    case KERNEL_RAW_TRACEPOINT:
        return keep(links, bpf_raw_tracepoint_open(point->name, program));
    case KERNEL_FENTRY:
    case KERNEL_FEXIT:
        return keep(links, bpf_raw_tracepoint_open(NULL, program));
    default:
        return attach_sampler(links, program, site);
    }
}

static const char *reason_for(enum kernel_probe kind, int number)
{
    switch (number) {
    case ENOENT:
        return "the kernel does not have it";
    case EPERM:
    case EACCES:
        return "the kernel forbids it";
    case EBUSY:
    case E2BIG:
        return "another tracer is in the way";
    case EINVAL:
    case EILSEQ:
    case EADDRNOTAVAIL:
        return kind == KERNEL_PROFILE || kind == KERNEL_SOFTWARE ? "the kernel does not take that period"
                                                                 : "the kernel does not let it be probed";
    default:
        return number < KERNEL_NOT_SUPPORTED ? strerror(number) : "the kernel does not support it";
    }
}

static bool place(struct placing *placing, const struct kernel_site *site)
{
    int program = program_for(placing->probes, instance_of(placing->probes->plan, site));
    if (program >= 0 && attach_site(placing->links, program, site))
        return true;
    int number = errno;
    if (number == EMFILE || number == ENOMEM)
        return diagnose_refusal("place a kernel probe", number, placing->error);
    enum kernel_probe kind = site->point.kind;
    if (placing->refused_kind != (int)kind && kernel_probes_offered(kind, &placing->not_offered))
        placing->not_offered.text[0] = '\0';
    placing->refused_kind = (int)kind;
    if (placing->sink.refused)
        placing->sink.refused(placing->sink.context, site,
                              placing->not_offered.text[0] ? placing->not_offered.text
                                                           : reason_for(kind, number));
    return true;
}

/* Sets errno on failure. */
static bool attach_together(struct placing *placing, const struct kernel_site *const *sites, size_t count)
{
    int program = program_for(placing->probes, (struct instance){.entry = ENTRY_KPROBE, .multi = true});
    if (program < 0)
        return false;
    const char **names = allocate_zeroed(count, sizeof *names);
    __u64 *cookies = allocate_zeroed(count, sizeof *cookies);
    for (size_t i = 0; i < count; i++) {
        names[i] = sites[i]->point.name;
        cookies[i] = cookie_of(sites[i]);
    }
    LIBBPF_OPTS(
        bpf_link_create_opts, options,
        .kprobe_multi = {.flags = sites[0]->point.kind == KERNEL_KRETPROBE ? BPF_F_KPROBE_MULTI_RETURN : 0,
                         .cnt = (uint32_t)count,
                         .syms = names,
                         .cookies = cookies});
    int link = bpf_link_create(program, 0, BPF_TRACE_KPROBE_MULTI, &options);
    free(names);
    free(cookies);
    errno = link < 0 ? -link : 0;
    return keep(placing->links, link);
}

/* One bad function fails a shared link without being named, so halving finds it. */
static bool place_kprobes(struct placing *placing, const struct kernel_site *const *sites, size_t count)
{
    if (count >= MANY_KPROBES) {
        if (attach_together(placing, sites, count))
            return true;
        if (errno != EOPNOTSUPP)
            return place_kprobes(placing, sites, count / 2) &&
                   place_kprobes(placing, sites + count / 2, count - count / 2);
    }
    for (size_t i = 0; i < count; i++)
        if (!place(placing, sites[i]))
            return false;
    return true;
}

bool kernel_probes_attach(struct kernel_probes *probes, struct links *links, uint32_t group,
                          struct refusal_sink sink, struct error *error)
{
    struct placing placing = {probes, links, sink, error, .refused_kind = -1};
    VEC(const struct kernel_site *) entries = {0}, returns = {0};
    bool ok = true;
    allow_many_descriptors();
    vec_each (site, &probes->plan->kernel_sites) {
        if (site->group != group)
            continue;
        if (site->point.kind == KERNEL_KPROBE)
            vec_push(&entries, site);
        else if (site->point.kind == KERNEL_KRETPROBE)
            vec_push(&returns, site);
        else
            ok = ok && place(&placing, site);
    }
    ok = ok && place_kprobes(&placing, entries.items, entries.count) &&
         place_kprobes(&placing, returns.items, returns.count);
    vec_free(&entries);
    vec_free(&returns);
    return ok;
}

void kernel_probes_free(struct kernel_probes *probes)
{
    vec_each (loaded, &probes->loaded)
        close_fd(&loaded->program);
    vec_free(&probes->loaded);
}

static bool loads_fentry(void)
{
    const struct bpf_insn nothing[] = {{.code = BPF_ALU64 | BPF_MOV | BPF_K}, {.code = BPF_JMP | BPF_EXIT}};
    int function = libbpf_find_vmlinux_btf_id("vfs_read", BPF_TRACE_FENTRY);
    if (function <= 0)
        return false;
    LIBBPF_OPTS(bpf_prog_load_opts, options, .expected_attach_type = BPF_TRACE_FENTRY,
                .attach_btf_id = (uint32_t)function);
    CLEANUP(close_fd)
    int program = bpf_prog_load(BPF_PROG_TYPE_TRACING, "glim_empty", "Dual MIT/GPL", nothing,
                                COUNT_OF(nothing), &options);
    return program >= 0;
}

bool kernel_probes_offered(enum kernel_probe kind, struct error *error)
{
    uint32_t type;
    if (kind == KERNEL_PROFILE || kind == KERNEL_SOFTWARE)
        return event_source_type("software", &type) ||
               fail(error, "this kernel has no perf events (CONFIG_PERF_EVENTS)");
    if (kind == KERNEL_TRACEPOINT || kind == KERNEL_RAW_TRACEPOINT)
        return event_source_type("tracepoint", &type) ||
               fail(error, "this kernel has no tracepoints (CONFIG_EVENT_TRACING)");
    bool wants_kprobes = kind == KERNEL_KPROBE || kind == KERNEL_KRETPROBE,
         has_kprobes = event_source_type("kprobe", &type);
    if (wants_kprobes && has_kprobes)
        return true;
    if (loads_fentry())
        return !wants_kprobes || fail(error, "this kernel has no kprobes (CONFIG_KPROBE_EVENTS); use fentry");
    return fail(error, has_kprobes ? "this kernel refuses fentry; use a kprobe"
                                   : "this kernel has no kprobes and refuses fentry; use a tracepoint");
}
