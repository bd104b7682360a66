#include "target/kernel.h"

#include "base/match.h"
#include "target/kallsyms.h"
#include "target/kernel_macros.h"
#include "target/tracefs.h"
#include "target/tracepoint_format.h"

#include <bpf/btf.h>
#include <linux/perf_event.h>
#include <unistd.h>

#define RAW_TRACEPOINT_PREFIX "btf_trace_"

/* A file of tracefs that lists a name on each line. */
struct listing {
    struct text text;
    VEC(const char *) names;
    bool loaded;
};

struct kernel {
    struct types *types;
    struct btf_types btf;
    struct tracefs tracefs;
    struct kallsyms kallsyms;
    struct listing events, functions;
    struct text scratch;
};

/* One call of kernel_find. */
struct search {
    struct kernel *kernel;
    enum kernel_probe kind;
    const char *pattern;
    bool typed;
    struct kernel_points *out;
    struct suggestions near;
};

struct kernel *kernel_open(struct types *types)
{
    struct kernel *kernel = allocate_zeroed(1, sizeof *kernel);
    kernel->types = types;
    btf_types_init(&kernel->btf, types);
    return kernel;
}

static void listing_free(struct listing *listing)
{
    vec_free(&listing->names);
    text_free(&listing->text);
}

void kernel_close(struct kernel *kernel)
{
    if (!kernel)
        return;
    text_free(&kernel->scratch);
    listing_free(&kernel->functions);
    listing_free(&kernel->events);
    kallsyms_free(&kernel->kallsyms);
    tracefs_close(&kernel->tracefs);
    btf_types_free(&kernel->btf);
    free(kernel);
}

/* A listing that cannot be read is empty. */
static void listing_load(struct listing *listing, struct tracefs *tracefs, const char *file)
{
    struct error ignored;
    if (listing->loaded)
        return;
    listing->loaded = true;
    if (!tracefs_open(tracefs, &ignored) || !tracefs_read(tracefs, &listing->text, "%s", file))
        return;
    text_string(&listing->text);
    for (char *rest = listing->text.bytes, *line; (line = strsep(&rest, "\n"));)
        if (*line && !starts_with(line, "__ftrace_invalid_address"))
            vec_push(&listing->names, strsep(&line, " \t"));
}

static const char *keep(struct kernel *kernel, const char *name)
{
    return arena_string(&kernel->types->arena, name, strlen(name));
}

static struct kernel_point *add_point(struct search *search, const char *name, uint64_t id)
{
    return vec_push(search->out, (struct kernel_point){
                                     .kind = search->kind, .name = keep(search->kernel, name), .id = id});
}

/* Remembers a name that does not match, in case none does. */
static bool matches(struct search *search, const char *name)
{
    if (glob_matches(search->pattern, name))
        return true;
    if (!is_glob(search->pattern))
        suggestions_offer(&search->near, name, name);
    return false;
}

static bool add_tracepoint(struct search *search, const char *category, const char *name)
{
    struct kernel *kernel = search->kernel;
    if (!tracefs_read(&kernel->tracefs, &kernel->scratch, "events/%s/%s/format", category, name))
        return false;
    const char *format = text_string(&kernel->scratch), *id = strstr(format, "\nID:");
    if (!id)
        return false;
    struct kernel_point *point = add_point(search, name, strtoull(id + strlen("\nID:"), NULL, 10));
    point->category = keep(kernel, category);
    if (search->typed)
        point->arguments = tracepoint_format_parse(&kernel->btf, format);
    return true;
}

static bool find_tracepoints(struct search *search, const char *category, struct error *error)
{
    struct kernel *kernel = search->kernel;
    if (!tracefs_open(&kernel->tracefs, error))
        return false;
    bool exact = !strpbrk(category, "*?/.") && !strpbrk(search->pattern, "*?/.");
    if (exact && add_tracepoint(search, category, search->pattern))
        return true;
    listing_load(&kernel->events, &kernel->tracefs, "available_events");
    if (!kernel->events.names.count)
        return fail(error, "cannot list the kernel's tracepoints; run glim as root");
    CLEANUP(text_free) struct text its_category = {0};
    vec_each (event, &kernel->events.names) {
        const char *colon = strchr(*event, ':');
        if (!colon)
            continue;
        its_category.length = 0;
        text_append(&its_category, *event, (size_t)(colon - *event));
        if (glob_matches(category, text_string(&its_category)) && glob_matches(search->pattern, colon + 1))
            add_tracepoint(search, text_string(&its_category), colon + 1);
        else if (!is_glob(search->pattern))
            suggestions_offer(&search->near, *event, colon + 1);
    }
    return true;
}

/* The typedef that declares a raw tracepoint names no parameters, but some functions generated with it do.
 * The first parameter of each is private to the tracer. */
static struct type *raw_arguments(struct kernel *kernel, const char *name, uint32_t id)
{
    static const char *const prefixes[] = {"__probestub_", "__traceiter_", "__bpf_trace_"};
    for (size_t i = 0; i < COUNT_OF(prefixes); i++) {
        kernel->scratch.length = 0;
        text_format(&kernel->scratch, "%s%s", prefixes[i], name);
        uint32_t function = btf_types_function(&kernel->btf, text_string(&kernel->scratch));
        if (function)
            return btf_types_parameters(&kernel->btf, function, 1);
    }
    return btf_types_parameters(&kernel->btf, id, 1);
}

static bool find_raw_tracepoints(struct search *search, struct error *error)
{
    const struct btf *btf = btf_types_load(&search->kernel->btf);
    if (!btf)
        return fail(error, "this kernel has no BTF to describe its raw tracepoints; use a tracepoint");
    for (uint32_t id = 1, count = btf__type_cnt(btf); id < count; id++) {
        const struct btf_type *raw = btf__type_by_id(btf, id);
        const char *name = btf_is_typedef(raw) ? btf__name_by_offset(btf, raw->name_off) : "";
        if (!starts_with(name, RAW_TRACEPOINT_PREFIX) ||
            !matches(search, name + strlen(RAW_TRACEPOINT_PREFIX)))
            continue;
        struct kernel_point *point = add_point(search, name + strlen(RAW_TRACEPOINT_PREFIX), id);
        if (search->typed)
            point->arguments = raw_arguments(search->kernel, point->name, id);
    }
    return true;
}

/* `id` is 0 for a function that BTF does not describe. */
static void add_function(struct search *search, const char *name, uint32_t id)
{
    struct kernel_point *point = add_point(search, name, id);
    if (search->typed && id) {
        point->arguments = btf_types_parameters(&search->kernel->btf, id, 0);
        point->result = btf_types_result(&search->kernel->btf, id);
    }
}

static void offer_kprobe(struct search *search, const char *name)
{
    if (matches(search, name))
        add_function(search, name, search->typed ? btf_types_function(&search->kernel->btf, name) : 0);
}

/* ftrace's list leaves out what must not be probed. Without it, any function may be tried. */
static void find_kprobes(struct search *search)
{
    struct kernel *kernel = search->kernel;
    listing_load(&kernel->functions, &kernel->tracefs, "available_filter_functions");
    vec_each (name, &kernel->functions.names)
        offer_kprobe(search, *name);
    if (kernel->functions.names.count)
        return;
    kallsyms_load(&kernel->kallsyms);
    vec_each (symbol, &kernel->kallsyms.symbols)
        if (symbol->is_function)
            offer_kprobe(search, symbol->name);
}

static void find_btf_functions(struct search *search, const struct btf *btf)
{
    for (uint32_t id = 1, count = btf__type_cnt(btf); id < count; id++) {
        const struct btf_type *raw = btf__type_by_id(btf, id);
        const char *name = btf_is_func(raw) ? btf__name_by_offset(btf, raw->name_off) : NULL;
        if (name && matches(search, name))
            add_function(search, name, id);
    }
}

static bool find_functions(struct search *search, struct error *error)
{
    struct btf_types *source = &search->kernel->btf;
    bool has_kprobes = access("/sys/bus/event_source/devices/kprobe", F_OK) == 0;
    if (!has_kprobes && !btf_types_load(source))
        return fail(error,
                    "this kernel's functions cannot be probed: it has neither kprobes nor the BTF that "
                    "fentry needs; use a tracepoint");
    enum kernel_probe wanted = search->kind;
    bool at_return = wanted == KERNEL_KRETPROBE || wanted == KERNEL_FEXIT, glob = is_glob(search->pattern);
    /* For one name, BTF answers far sooner than the kernel lists its functions. */
    uint32_t id = glob ? 0 : btf_types_function(source, search->pattern);
    bool suits_fentry = glob ? wanted == KERNEL_FEXIT && btf_types_load(source)
                             : id && (wanted == KERNEL_FENTRY || wanted == KERNEL_FEXIT);
    bool by_kprobe = has_kprobes && !suits_fentry;
    if (by_kprobe)
        search->kind = at_return ? KERNEL_KRETPROBE : KERNEL_KPROBE;
    else
        search->kind = at_return ? KERNEL_FEXIT : KERNEL_FENTRY;
    if (id)
        add_function(search, search->pattern, id);
    else if (by_kprobe)
        find_kprobes(search);
    else
        find_btf_functions(search, btf_types_load(source));
    return true;
}

static void find_software_events(struct search *search)
{
    static const struct {
        const char *name, *alias;
        uint64_t config, period;
    } events[] = {
        {"alignment-faults", NULL, PERF_COUNT_SW_ALIGNMENT_FAULTS, 1},
        {"bpf-output", NULL, PERF_COUNT_SW_BPF_OUTPUT, 1},
        {"context-switches", "cs", PERF_COUNT_SW_CONTEXT_SWITCHES, 1000},
        {"cpu-clock", "cpu", PERF_COUNT_SW_CPU_CLOCK, 1000000},
        {"cpu-migrations", NULL, PERF_COUNT_SW_CPU_MIGRATIONS, 1},
        {"dummy", NULL, PERF_COUNT_SW_DUMMY, 1},
        {"emulation-faults", NULL, PERF_COUNT_SW_EMULATION_FAULTS, 1},
        {"major-faults", NULL, PERF_COUNT_SW_PAGE_FAULTS_MAJ, 1},
        {"minor-faults", NULL, PERF_COUNT_SW_PAGE_FAULTS_MIN, 100},
        {"page-faults", "faults", PERF_COUNT_SW_PAGE_FAULTS, 100},
        {"task-clock", NULL, PERF_COUNT_SW_TASK_CLOCK, 1},
    };
    for (size_t i = 0; i < COUNT_OF(events); i++) {
        const char *name = same(search->pattern, events[i].alias) ? events[i].alias : events[i].name;
        if (matches(search, name))
            add_point(search, name, events[i].config)->period = events[i].period;
    }
}

static int by_name(const void *left, const void *right)
{
    const struct kernel_point *a = left, *b = right;
    int order = a->category && b->category ? strcmp(a->category, b->category) : 0;
    return order ? order : strcmp(a->name, b->name);
}

/* Static functions can share a name, but a probe is attached by name. */
static void sort_without_repeats(struct kernel_points *points, size_t first)
{
    qsort(points->items + first, points->count - first, sizeof *points->items, by_name);
    size_t kept = first + 1;
    for (size_t i = kept; i < points->count; i++)
        if (by_name(&points->items[kept - 1], &points->items[i]) != 0)
            points->items[kept++] = points->items[i];
    points->count = kept;
}

bool kernel_find(struct kernel *kernel, enum kernel_probe kind, const char *category, const char *name,
                 bool typed, struct kernel_points *out, struct error *error)
{
    struct search search = {kernel, kind, name, typed, out, {.wanted = name}};
    size_t first = out->count;
    const char *noun = "function";
    bool ok = true;
    switch (kind) {
    case KERNEL_TRACEPOINT:
        noun = "tracepoint";
        ok = find_tracepoints(&search, category ? category : "*", error);
        break;
    case KERNEL_RAW_TRACEPOINT:
        noun = "raw tracepoint";
        ok = find_raw_tracepoints(&search, error);
        break;
    case KERNEL_SOFTWARE:
        noun = "software event";
        find_software_events(&search);
        break;
    case KERNEL_PROFILE:
        return fail(error, "a profile probe has no name to look up");
    default:
        ok = find_functions(&search, error);
    }
    if (!ok)
        return false;
    if (out->count > first) {
        sort_without_repeats(out, first);
        return true;
    }
    CLEANUP(text_free) struct text hint = {0};
    suggestions_write(&search.near, &hint);
    return fail(error, "this kernel has no %s %s%s%s%s%s", noun, is_glob(name) ? "that matches " : "",
                category ? category : "", category ? ":" : "", name, text_string(&hint));
}

struct type *kernel_type(struct kernel *kernel, const char *name)
{
    return btf_types_find(&kernel->btf, name);
}

bool kernel_constant(struct kernel *kernel, const char *name, uint64_t *value)
{
    return kernel_macro(name, value) || btf_types_enumerator(&kernel->btf, name, value);
}

bool kernel_address(struct kernel *kernel, const char *symbol, uint64_t *address)
{
    kallsyms_load(&kernel->kallsyms);
    const struct kallsym *found = kallsyms_named(&kernel->kallsyms, symbol);
    *address = found ? found->address : 0;
    return *address != 0;
}

const char *kernel_symbol(struct kernel *kernel, uint64_t address, uint64_t *offset)
{
    kallsyms_load(&kernel->kallsyms);
    const struct kallsym *found = kallsyms_at(&kernel->kallsyms, address);
    if (!found)
        return NULL;
    *offset = address - found->address;
    return found->name;
}
