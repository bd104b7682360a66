#include "target/host.h"

#include "base/file.h"
#include "base/match.h"
#include "base/memory.h"
#include "target/boot_line.h"

#include <cpuid.h>
#include <dirent.h>
#include <stdlib.h>
#include <sys/sysinfo.h>
#include <sys/utsname.h>
#include <unistd.h>

#define CPUS "/sys/devices/system/cpu/"
#define HUGE_PAGES "/sys/kernel/mm/hugepages/"
#define TRANSPARENT "/sys/kernel/mm/transparent_hugepage/"

enum {
    FIRST_CPU = 1024 /* of /proc/cpuinfo, where the kernel writes up only the CPUs that are read */
};

struct survey {
    struct arena *arena;
    struct text text;
};

static void append(struct setting *group, struct setting *setting)
{
    *(group->last ? &group->last->next : &group->first) = setting;
    group->last = setting;
}

static struct setting *add_text(struct survey *survey, struct setting *group, const char *name,
                                const char *text)
{
    struct setting *setting = arena_new(survey->arena, struct setting);
    setting->name = arena_format(survey->arena, "%s", name);
    setting->text = text ? arena_format(survey->arena, "%s", text) : NULL;
    append(group, setting);
    return setting;
}

static struct setting *add_group(struct survey *survey, struct setting *group, const char *name)
{
    return add_text(survey, group, name, NULL);
}

static void add_number(struct survey *survey, struct setting *group, const char *name, uint64_t number)
{
    add_text(survey, group, name, arena_format(survey->arena, "%lu", number))->is_number = true;
}

/* Its first line, or the choice in "always [madvise] never". Empty if it is missing. */
static const char *read_setting(struct survey *survey, const char *path)
{
    file_read_line(path, &survey->text);
    const char *line = text_string(&survey->text), *choice = strchr(line, '[');
    char *copy = choice ? arena_string(survey->arena, choice + 1, strcspn(choice + 1, "]"))
                        : arena_format(survey->arena, "%s", line);
    for (char *tab = copy; (tab = strchr(tab, '\t'));)
        *tab = ' ';
    return copy;
}

static void add_file(struct survey *survey, struct setting *group, const char *name, const char *path)
{
    const char *text = read_setting(survey, path);
    if (*text)
        add_text(survey, group, name, text);
}

static void add_numeric_file(struct survey *survey, struct setting *group, const char *name, const char *path)
{
    const char *text = read_setting(survey, path), *digits = text + (*text == '-');
    if (*text)
        add_text(survey, group, name, text)->is_number =
            *digits && !digits[strspn(digits, "0123456789")] && (*digits != '0' || !digits[1]);
}

static int is_visible(const struct dirent *entry)
{
    return *entry->d_name != '.';
}

/* A setting for each entry of the folder, from the file at `suffix` after its name. */
static void add_folder(struct survey *survey, struct setting *group, const char *folder, const char *suffix)
{
    struct dirent **entries = NULL;
    const int count = scandir(folder, &entries, is_visible, alphasort);
    for (int i = 0; i < count; i++) {
        add_numeric_file(survey, group, entries[i]->d_name,
                         arena_format(survey->arena, "%s%s%s", folder, entries[i]->d_name, suffix));
        free(entries[i]);
    }
    free(entries);
}

/* What follows "KEY :" in /proc/cpuinfo. */
static const char *cpu_field(struct survey *survey, const char *info, const char *key)
{
    const char *line = strstr(info, arena_format(survey->arena, "\n%s\t", key));
    const char *value = line ? line + strcspn(line, ":") : "";
    value += strspn(value, ": ");
    return arena_string(survey->arena, value, strcspn(value, "\n"));
}

/* The values that the CPUs' policies have, each once. */
static void add_policy(struct survey *survey, struct setting *group, const char *name, const char *file)
{
    enum {
        MOST_POLICIES = 16 /* spread over all, since each read takes microseconds */
    };
    CLEANUP(text_free) struct text values = {0};
    const int cpus = get_nprocs_conf();
    for (int cpu = 0; cpu < cpus; cpu += (cpus + MOST_POLICIES - 1) / MOST_POLICIES) {
        const char *value =
            read_setting(survey, arena_format(survey->arena, CPUS "cpu%d/cpufreq/%s", cpu, file));
        if (*value && !is_one_of(value, text_string(&values)))
            text_format(&values, "%s%s", values.length ? " " : "", value);
    }
    if (values.length)
        add_text(survey, group, name, text_string(&values));
}

static void add_processor(struct survey *survey, struct setting *group, const char *info)
{
    static const char *const fields[][2] = {{"vendor", "vendor_id"},    {"family", "cpu family"},
                                            {"model", "model"},         {"stepping", "stepping"},
                                            {"microcode", "microcode"}, {"cache", "cache size"}};
    for (size_t i = 0; i < COUNT_OF(fields); i++) {
        const char *value = cpu_field(survey, info, fields[i][1]);
        if (*value)
            add_text(survey, group, fields[i][0], value);
    }
    add_file(survey, group, "smt", CPUS "smt/control");
    add_file(survey, group, "online", CPUS "online");
    add_file(survey, group, "isolated", CPUS "isolated");
    add_file(survey, group, "numa_nodes", "/sys/devices/system/node/online");
    add_file(survey, group, "frequency_driver", CPUS "cpu0/cpufreq/scaling_driver");
    add_policy(survey, group, "governor", "scaling_governor");
    add_file(survey, group, "energy_preference", CPUS "cpu0/cpufreq/energy_performance_preference");
    add_numeric_file(survey, group, "max_khz", CPUS "cpu0/cpufreq/scaling_max_freq");
    const char *no_turbo = read_setting(survey, CPUS "intel_pstate/no_turbo"),
               *boost = read_setting(survey, CPUS "cpufreq/boost");
    if (*no_turbo || *boost)
        add_text(survey, group, "turbo", same(no_turbo, "0") || same(boost, "1") ? "on" : "off");
    add_file(survey, group, "idle_driver", CPUS "cpuidle/current_driver");
}

static void add_hypervisor(struct survey *survey, struct setting *group)
{
    unsigned highest, unused, features, name[4] = {0};
    __cpuid(1, highest, unused, features, unused);
    if (!(features >> 31))
        return;
    __cpuid(0x40000000, highest, name[0], name[1], name[2]);
    add_text(survey, group, "hypervisor", same((char *)name, "KVMKVMKVM") ? "KVM" : (char *)name);
}

static void add_paging(struct survey *survey, struct setting *group)
{
    struct sysinfo system;
    add_number(survey, group, "page_size", (uint64_t)sysconf(_SC_PAGESIZE));
    if (sysinfo(&system) == 0)
        add_number(survey, group, "swap", (uint64_t)system.totalswap * system.mem_unit);
    add_folder(survey, add_group(survey, group, "huge_pages"), HUGE_PAGES, "/nr_hugepages");
    struct setting *transparent = add_group(survey, group, "transparent_hugepage");
    add_file(survey, transparent, "enabled", TRANSPARENT "enabled");
    add_file(survey, transparent, "defrag", TRANSPARENT "defrag");
    add_file(survey, transparent, "shmem_enabled", TRANSPARENT "shmem_enabled");
}

static void add_sysctls(struct survey *survey, struct setting *group)
{
    static const char *const names[] = {
        "fs.file-max",
        "kernel.nmi_watchdog",
        "kernel.numa_balancing",
        "kernel.perf_event_paranoid",
        "kernel.pid_max",
        "kernel.randomize_va_space",
        "kernel.sched_autogroup_enabled",
        "kernel.sched_rt_runtime_us",
        "kernel.sched_schedstats",
        "kernel.timer_migration",
        "net.core.busy_poll",
        "net.core.default_qdisc",
        "net.core.rmem_max",
        "net.core.somaxconn",
        "net.core.wmem_max",
        "net.ipv4.tcp_congestion_control",
        "net.ipv4.tcp_rmem",
        "net.ipv4.tcp_wmem",
        "vm.dirty_background_bytes",
        "vm.dirty_background_ratio",
        "vm.dirty_bytes",
        "vm.dirty_ratio",
        "vm.max_map_count",
        "vm.min_free_kbytes",
        "vm.overcommit_memory",
        "vm.overcommit_ratio",
        "vm.swappiness",
        "vm.vfs_cache_pressure",
        "vm.zone_reclaim_mode",
    };
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        char *path = arena_format(survey->arena, "/proc/sys/%s", names[i]);
        for (char *dot = path; (dot = strchr(dot, '.'));)
            *dot = '/';
        add_numeric_file(survey, group, names[i], path);
    }
}

static void add_limits(struct survey *survey, struct setting *group, const struct host *host)
{
    struct limits present;
    const struct limits *limits = host->recorded ? host->recorded : &present;
    if (!host->recorded)
        limits_read(host->pid, host->cgroup, &present);
    for (const struct limit *limit = limits->items; limit < limits->items + MIN(limits->count, MOST_LIMITS);
         limit++)
        add_text(survey, group, limit->name, limit->text)->is_number = limit->is_number;
}

const struct setting *host_describe(struct arena *arena, const struct host *host)
{
    struct survey survey = {.arena = arena};
    struct setting *all = arena_new(arena, struct setting);
    struct utsname names = {0};
    CLEANUP(text_free) struct text info = {0}, boot_line = {0};
    uname(&names);
    file_read("/proc/cpuinfo", FIRST_CPU, &info);
    const char *node = getenv("GLIM_NODE"); /* in a pod, the host's name is the pod's */
    add_text(&survey, all, "name", node && *node ? node : names.nodename);
    add_text(&survey, all, "kernel", names.release);
    add_text(&survey, all, "arch", names.machine);
    add_text(&survey, all, "cpu", cpu_field(&survey, text_string(&info), "model name"));
    add_number(&survey, all, "cpus", (uint64_t)sysconf(_SC_NPROCESSORS_ONLN));
    add_number(&survey, all, "memory", (uint64_t)sysconf(_SC_PHYS_PAGES) * (uint64_t)sysconf(_SC_PAGESIZE));
    add_text(&survey, all, "kernel_build", names.version);
    if (file_read_line("/proc/cmdline", &survey.text)) {
        boot_line_redact(&boot_line, text_string(&survey.text));
        add_text(&survey, all, "cmdline", text_string(&boot_line));
    }
    add_hypervisor(&survey, all);
    add_file(&survey, all, "clocksource", "/sys/devices/system/clocksource/clocksource0/current_clocksource");
    add_processor(&survey, add_group(&survey, all, "processor"), text_string(&info));
    add_folder(&survey, add_group(&survey, all, "mitigations"), CPUS "vulnerabilities/", "");
    add_paging(&survey, add_group(&survey, all, "paging"));
    add_sysctls(&survey, add_group(&survey, all, "sysctl"));
    add_limits(&survey, add_group(&survey, all, "limits"), host);
    text_free(&survey.text);
    return all;
}
