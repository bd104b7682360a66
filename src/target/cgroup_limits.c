#include "target/cgroup_limits.h"

#include "base/arena.h"
#include "base/file.h"
#include "base/match.h"
#include "base/vec.h"
#include "target/procfs.h"

#include <glob.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

/* Version 1 writes "no limit" as the largest number of pages. */
#define BOUNDLESS (INT64_C(1) << 62)

enum {
    MOST_DEPTH = 32,
    MOST_TEXT = 16384,
    MOST_RATES = 256,
};

/* A process's place in one hierarchy. */
struct membership {
    const char *controllers; /* between spaces; empty for version 2 */
    const char *path;
    const char *folders[MOST_DEPTH]; /* its own, and then its ancestors */
    size_t depth;
};

struct reading {
    struct arena arena;
    struct text text;
    VEC(struct membership) memberships;
    struct limits *limits;
    pid_t pid; /* whose memberships they are */
};

struct rule {
    const char *controller; /* of version 1, or empty */
    const char *file;
    void (*add)(struct reading *reading, const struct membership *place, const struct rule *rule);
    int64_t usual;
};

/* Empty if it is missing. */
static char *read_file(struct reading *reading, const char *folder, const char *file)
{
    file_read(arena_format(&reading->arena, "%s/%s", folder, file), MOST_TEXT, &reading->text);
    const char *text = text_string(&reading->text);
    return arena_string(&reading->arena, text, reading->text.length - ends_with(text, "\n"));
}

/* BOUNDLESS for "max", -1 and nothing. */
static int64_t bound_of(const char *text)
{
    char *end;
    const int64_t number = strtoll(text, &end, 10);
    return end == text || number < 0 ? BOUNDLESS : MIN(number, BOUNDLESS);
}

static void add_least(struct reading *reading, const struct membership *place, const struct rule *rule)
{
    int64_t least = BOUNDLESS;
    for (size_t i = 0; i < place->depth; i++) {
        const int64_t bound = bound_of(read_file(reading, place->folders[i], rule->file));
        least = MIN(least, bound);
    }
    if (least < BOUNDLESS)
        limits_add_number(reading->limits, rule->file, least);
}

static const char *read_nearest(struct reading *reading, const struct membership *place, const char *file)
{
    const char *text = "";
    for (size_t i = 0; i < place->depth && !*text; i++)
        text = read_file(reading, place->folders[i], file);
    return text;
}

static void add_set(struct reading *reading, const struct membership *place, const struct rule *rule)
{
    const char *set = read_nearest(reading, place, rule->file);
    if (*set)
        limits_add(reading->limits, rule->file, set);
}

/* A weight counts only among siblings, so none is tighter than another. This is the nearest that was set. */
static void add_weight(struct reading *reading, const struct membership *place, const struct rule *rule)
{
    for (size_t i = 0; i < place->depth; i++) {
        const int64_t weight = bound_of(read_file(reading, place->folders[i], rule->file));
        if (weight != BOUNDLESS && weight != rule->usual)
            return limits_add_number(reading->limits, rule->file, weight);
    }
}

static void add_quota(struct reading *reading, const struct membership *place, const struct rule *rule)
{
    int64_t least = 0, its_period = 0;
    for (size_t i = 0; i < place->depth; i++) {
        const char *text = read_file(reading, place->folders[i], rule->file);
        const int64_t quota = bound_of(text);
        if (quota == BOUNDLESS)
            continue;
        const int64_t period =
            bound_of(*rule->controller ? read_file(reading, place->folders[i], "cpu.cfs_period_us")
                                       : text + strcspn(text, " "));
        if (!least || (double)quota * (double)its_period < (double)least * (double)period) {
            least = quota;
            its_period = period;
        }
    }
    if (least && *rule->controller) {
        limits_add_number(reading->limits, rule->file, least);
        limits_add_number(reading->limits, "cpu.cfs_period_us", its_period);
    } else if (least) {
        limits_add(reading->limits, rule->file, arena_format(&reading->arena, "%ld %ld", least, its_period));
    }
}

struct rate {
    const char *device, *kind; /* "8:0", and "rbps=" or nothing */
    int64_t bound;
};

struct rates {
    VEC_FIELDS(struct rate);
};

/* "8:0 rbps=1000 wbps=max", or in version 1 "8:0 1000". */
static void take_rates(struct arena *arena, char *line, struct rates *rates)
{
    const char *device = strsep(&line, " ");
    for (const char *word; rates->count < MOST_RATES && (word = strsep(&line, " "));) {
        const size_t length = strchr(word, '=') ? strcspn(word, "=") + 1 : 0;
        const struct rate rate = {device, arena_string(arena, word, length), bound_of(word + length)};
        if (rate.bound < BOUNDLESS)
            vec_push(rates, rate);
    }
}

static int by_device(const void *left, const void *right)
{
    const struct rate *a = left, *b = right;
    const int devices = strcmp(a->device, b->device), kinds = strcmp(a->kind, b->kind);
    return devices ? devices : kinds ? kinds : COMPARE(a->bound, b->bound);
}

static void add_rates(struct reading *reading, const struct membership *place, const struct rule *rule)
{
    struct rates rates = {0};
    CLEANUP(text_free) struct text all = {0};
    for (size_t i = 0; i < place->depth; i++)
        for (char *rest = read_file(reading, place->folders[i], rule->file); rest;)
            take_rates(&reading->arena, strsep(&rest, "\n"), &rates);
    vec_sort(&rates, by_device);
    vec_each (rate, &rates) {
        const bool goes_on = rate != rates.items && same(rate[-1].device, rate->device);
        if (!goes_on)
            text_format(&all, "%s%s", all.length ? ", " : "", rate->device);
        if (!goes_on || !same(rate[-1].kind, rate->kind))
            text_format(&all, " %s%ld", rate->kind, rate->bound);
    }
    if (all.length)
        limits_add(reading->limits, rule->file, text_string(&all));
    vec_free(&rates);
}

static const struct rule rules[] = {
    {"", "cpu.max", add_quota, 0},
    {"", "cpu.weight", add_weight, 100},
    {"", "cpuset.cpus.effective", add_set, 0},
    {"", "cpuset.mems.effective", add_set, 0},
    {"", "memory.max", add_least, 0},
    {"", "memory.high", add_least, 0},
    {"", "memory.swap.max", add_least, 0},
    {"", "pids.max", add_least, 0},
    {"", "io.max", add_rates, 0},
    {"cpu", "cpu.cfs_quota_us", add_quota, 0},
    {"cpu", "cpu.shares", add_weight, 1024},
    {"cpuset", "cpuset.effective_cpus", add_set, 0},
    {"cpuset", "cpuset.effective_mems", add_set, 0},
    {"memory", "memory.limit_in_bytes", add_least, 0},
    {"memory", "memory.soft_limit_in_bytes", add_least, 0},
    {"memory", "memory.memsw.limit_in_bytes", add_least, 0},
    {"pids", "pids.max", add_least, 0},
    {"blkio", "blkio.throttle.read_bps_device", add_rates, 0},
    {"blkio", "blkio.throttle.write_bps_device", add_rates, 0},
    {"blkio", "blkio.throttle.read_iops_device", add_rates, 0},
    {"blkio", "blkio.throttle.write_iops_device", add_rates, 0},
};

static bool applies(const struct rule *rule, const struct membership *place)
{
    return *rule->controller ? is_one_of(rule->controller, place->controllers) : !*place->controllers;
}

static char *with_spaces(char *list)
{
    for (char *comma = list; (comma = strchr(comma, ','));)
        *comma = ' ';
    return list;
}

/* Each line is "ID:CONTROLLERS:PATH". */
static void list_memberships(struct reading *reading, pid_t pid)
{
    char *rest = read_file(reading, arena_format(&reading->arena, "/proc/%d", pid), "cgroup");
    for (char *line; (line = strsep(&rest, "\n"));) {
        strsep(&line, ":");
        char *controllers = strsep(&line, ":");
        if (!line)
            continue;
        const struct membership place = {with_spaces(controllers), .path = line};
        bool matters = false;
        for (size_t i = 0; i < COUNT_OF(rules); i++)
            matters |= applies(&rules[i], &place);
        if (matters)
            vec_push(&reading->memberships, place);
    }
}

static dev_t device_of(const char *folder)
{
    struct stat status;
    return stat(folder, &status) == 0 ? status.st_dev : 0;
}

static void climb(struct arena *arena, struct membership *place, const char *folder)
{
    const dev_t hierarchy = device_of(folder);
    place->depth = 0;
    while (hierarchy && place->depth < MOST_DEPTH && device_of(folder) == hierarchy) {
        place->folders[place->depth++] = folder;
        folder = arena_format(arena, "%s/..", folder);
    }
}

/* Moves *path past its leading "/..", and counts those. */
static size_t take_climbs(const char **path)
{
    size_t count = 0;
    for (; starts_with(*path, "/..") && strchr("/", (*path)[3]); *path += 3)
        count++;
    return count;
}

static bool lists_pid(const char *path, pid_t wanted)
{
    struct pid_list pids = {0};
    bool found = false;
    procfs_read_pids(path, &pids);
    vec_each (pid, &pids)
        found |= *pid == wanted;
    vec_free(&pids);
    return found;
}

/* With the host's hierarchy mounted in a cgroup namespace, paths start from glim's own cgroup, and omit the
 * `unnamed` folders that the two have in common. Those are found by looking for the process. */
static const char *search_folder(struct reading *reading, const char *mount, size_t unnamed, const char *rest)
{
    const char *pattern = mount, *folder = NULL;
    glob_t found = {0};
    while (unnamed--)
        pattern = arena_format(&reading->arena, "%s/*", pattern);
    glob(arena_format(&reading->arena, "%s%s/cgroup.procs", pattern, rest), GLOB_NOESCAPE, NULL, &found);
    for (size_t i = 0; !folder && i < found.gl_pathc; i++)
        if (lists_pid(found.gl_pathv[i], reading->pid))
            folder = arena_string(&reading->arena, found.gl_pathv[i],
                                  strlen(found.gl_pathv[i]) - strlen("/cgroup.procs"));
    globfree(&found);
    return folder;
}

/* Where the cgroup at `path` is, if `root` is mounted at `mount`; or NULL. */
static const char *locate(struct reading *reading, const char *root, const char *mount, const char *path)
{
    const size_t root_climbs = take_climbs(&root), path_climbs = take_climbs(&path);
    const size_t length = same(root, "/") ? 0 : strlen(root);
    if (root_climbs > path_climbs && !length)
        return search_folder(reading, mount, root_climbs - path_climbs, path);
    return root_climbs == path_climbs && strncmp(path, root, length) == 0 && strchr("/", path[length])
               ? arena_format(&reading->arena, "%s%s", mount, path + length)
               : NULL;
}

/* A line of mountinfo: "ID PARENT DEVICE ROOT FOLDER ... - TYPE SOURCE OPTIONS". A container's mount may have
 * only a part of the hierarchy, below its ROOT. Returns how many memberships it gave a place. */
static size_t take_mount(struct reading *reading, char *line)
{
    char *options = strstr(line, " - cgroup");
    if (!options)
        return 0;
    const bool is_unified = starts_with(options, " - cgroup2 ");
    options[strcspn(options, "\n")] = '\0';
    with_spaces(options);
    for (int i = 0; i < 3; i++)
        strsep(&line, " ");
    const char *root = strsep(&line, " "), *folder = strsep(&line, " ");
    size_t placed = 0;
    vec_each (place, &reading->memberships) {
        const char *first =
            arena_string(&reading->arena, place->controllers, strcspn(place->controllers, " "));
        if (!folder || place->depth || (*first ? !line || !is_one_of(first, line) : !is_unified))
            continue;
        const char *own = locate(reading, root, folder, place->path);
        if (own)
            climb(&reading->arena, place, own);
        placed += place->depth > 0;
    }
    return placed;
}

/* A node can have thousands of mounts, but these are among the first. */
static void find_folders(struct reading *reading)
{
    FILE *mounts = fopen("/proc/self/mountinfo", "re");
    if (!mounts)
        return;
    char line[4096];
    for (size_t left = reading->memberships.count; left && fgets(line, sizeof line, mounts);)
        left -= take_mount(reading, line);
    fclose(mounts);
}

void cgroup_limits_add(struct limits *limits, pid_t pid, const char *cgroup)
{
    if (!pid && !cgroup)
        return;
    struct reading reading = {.limits = limits, .pid = pid ? pid : getpid()};
    /* Of an empty cgroup, only the hierarchy is wanted, and glim has a place in each too. */
    list_memberships(&reading, reading.pid);
    find_folders(&reading);
    vec_each (place, &reading.memberships) {
        if (cgroup && place->depth && device_of(place->folders[0]) == device_of(cgroup))
            climb(&reading.arena, place, cgroup);
        else if (!pid)
            place->depth = 0;
    }
    for (const struct rule *rule = rules; rule < rules + COUNT_OF(rules); rule++)
        vec_each (place, &reading.memberships)
            if (applies(rule, place))
                rule->add(&reading, place, rule);
    vec_free(&reading.memberships);
    text_free(&reading.text);
    arena_free(&reading.arena);
}
