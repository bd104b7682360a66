#include "target/cgroup.h"

#include "base/file.h"
#include "base/match.h"

#include <dirent.h>
#include <linux/magic.h>
#include <sys/statfs.h>

enum {
    MOST_DEPTH = 32,
    MOST_VISITS = 100000, /* a container may be allowed to make cgroups of its own */
};

struct walk {
    /* False to leave out what is below the folder. */
    bool (*visit)(struct walk *walk, const char *name, unsigned depth);
    struct text path;
    size_t visits;
};

static void descend(struct walk *walk, unsigned depth)
{
    DIR *entries = depth < MOST_DEPTH ? opendir(text_string(&walk->path)) : NULL;
    if (!entries)
        return;
    const size_t length = walk->path.length;
    for (const struct dirent *entry; walk->visits < MOST_VISITS && (entry = readdir(entries));) {
        if (entry->d_type != DT_DIR || is_one_of(entry->d_name, ". .."))
            continue;
        walk->visits++;
        text_format(&walk->path, "/%s", entry->d_name);
        if (walk->visit(walk, entry->d_name, depth))
            descend(walk, depth + 1);
        walk->path.length = length;
    }
    closedir(entries);
}

struct census {
    struct walk walk;
    struct pid_list *pids;
};

static bool count_in(struct walk *walk, const char *name, unsigned depth)
{
    (void)name, (void)depth;
    const size_t length = walk->path.length;
    text_add(&walk->path, "/cgroup.procs");
    const bool exists = procfs_read_pids(text_string(&walk->path), ((struct census *)walk)->pids);
    walk->path.length = length;
    return exists;
}

bool cgroup_list(const char *folder, struct pid_list *out)
{
    struct census census = {{.visit = count_in}, out};
    text_add(&census.walk.path, folder);
    const bool exists = count_in(&census.walk, NULL, 0);
    descend(&census.walk, 0);
    text_free(&census.walk.path);
    return exists;
}

static int oldest_first(const void *left, const void *right)
{
    const struct resident *a = left, *b = right;
    return a->vitals.born != b->vitals.born ? COMPARE(a->vitals.born, b->vitals.born)
                                            : COMPARE(a->pid, b->pid);
}

void cgroup_list_by_age(const char *folder, struct residents *out)
{
    struct pid_list pids = {0};
    cgroup_list(folder, &pids);
    vec_each (pid, &pids) {
        struct resident resident = {.pid = *pid};
        if (procfs_vitals(*pid, &resident.vitals))
            vec_push(out, resident);
    }
    vec_sort(out, oldest_first);
    vec_free(&pids);
}

static long type_of(const char *folder)
{
    struct statfs system;
    return statfs(folder, &system) == 0 ? system.f_type : 0;
}

uint64_t cgroup_id(const char *folder)
{
    struct stat status;
    return type_of(folder) == CGROUP2_SUPER_MAGIC && stat(folder, &status) == 0 ? status.st_ino : 0;
}

struct search {
    struct walk walk;
    const char *name;
    struct arena arena;
    const char *best, *rival; /* which is as good */
    unsigned rank;            /* of those; the lowest wins */
    struct suggestions near;
};

static void propose(struct search *search, unsigned rank)
{
    if (search->best && rank > search->rank)
        return;
    search->rival = search->best && rank == search->rank ? search->best : NULL;
    search->best = arena_format(&search->arena, "%s", text_string(&search->walk.path));
    search->rank = rank;
}

static bool is_unit(const char *name)
{
    const char *dot = strrchr(name, '.');
    return dot && is_one_of(dot, ".service .scope .slice .socket .mount .swap");
}

/* The nearest to the top wins, since users and containers have units of the same names. */
static bool judge_unit(struct walk *walk, const char *name, unsigned depth)
{
    struct search *search = (struct search *)walk;
    name += *name == '_'; /* systemd's escape for names that the kernel might want */
    if (same(name, search->name))
        propose(search, depth);
    else if (is_unit(name))
        suggestions_offer(&search->near, arena_format(&search->arena, "%s", name), name);
    return true;
}

const char *cgroup_bare_id(const char *id)
{
    const char *scheme = strstr(id, "://");
    return scheme && scheme[strlen("://")] ? scheme + strlen("://") : id;
}

/* With the systemd driver the name is RUNTIME-ID.scope. */
const char *cgroup_container_id(struct arena *arena, const char *name)
{
    static const char *const runtimes[] = {"docker-", "cri-containerd-", "containerd-", "nerdctl-",
                                           "crio-",   "libpod-",         "runc-",       "crun-"};
    const char *colon = strrchr(name, ':'), *id = colon ? colon + 1 : name;
    for (size_t i = 0; id == name && i < COUNT_OF(runtimes); i++)
        id += starts_with(name, runtimes[i]) ? strlen(runtimes[i]) : 0;
    const bool is_scope = id != name && ends_with(id, ".scope");
    if (starts_with(id, "conmon-") || (is_unit(id) && !is_scope))
        return NULL;
    return arena_string(arena, id, strlen(id) - (is_scope ? strlen(".scope") : 0));
}

static bool is_leaf(const char *folder)
{
    struct stat status;
    return stat(folder, &status) == 0 && status.st_nlink <= 2;
}

/* A mere prefix does not fit the folders that hold containers, such as "docker" and "kubepods". */
static bool judge_container(struct walk *walk, const char *name, unsigned depth)
{
    (void)depth;
    struct search *search = (struct search *)walk;
    const char *id = cgroup_container_id(&search->arena, name);
    if (!id || !starts_with(id, search->name))
        return true;
    const bool is_exact = same(id, search->name) || same(name, search->name),
               is_made_up = !same(id, name) || !id[strspn(id, "0123456789abcdef")];
    if (!is_exact && !is_made_up && !is_leaf(text_string(&walk->path)))
        return true;
    propose(search, !is_exact);
    return false;
}

/* "podUID", or with the systemd driver "kubepods-burstable-podUID.slice", where the uid has _ for -. */
static const char *pod_uid(struct arena *arena, const char *name)
{
    const bool is_slice = ends_with(name, ".slice");
    const char *dash = is_slice ? strrchr(name, '-') : NULL, *rest = dash ? dash + 1 : name;
    if (!starts_with(rest, "pod") || (is_slice ? !dash : is_unit(name)))
        return NULL;
    char *uid = arena_format(arena, "%s", rest + strlen("pod"));
    uid[strlen(uid) - (is_slice ? strlen(".slice") : 0)] = '\0';
    for (char *at = uid; is_slice && (at = strchr(at, '_'));)
        *at = '-';
    return uid;
}

static bool judge_pod(struct walk *walk, const char *name, unsigned depth)
{
    struct search *search = (struct search *)walk;
    const bool fits = same(pod_uid(&search->arena, name), search->name);
    if (fits)
        propose(search, depth);
    return !fits;
}

struct folders {
    VEC_FIELDS(const char *);
};

static void list_mounts(struct arena *arena, const char *type, struct folders *out)
{
    CLEANUP(text_free) struct text mounts = {0};
    file_read("/proc/self/mounts", SIZE_MAX, &mounts);
    text_string(&mounts);
    for (char *rest = mounts.bytes, *line; (line = strsep(&rest, "\n"));) {
        strsep(&line, " ");
        const char *folder = strsep(&line, " ");
        if (same(strsep(&line, " "), type))
            vec_push(out, arena_format(arena, "%s", folder));
    }
}

static void search_in(struct search *search, enum cgroup_naming naming, const char *hierarchy)
{
    search->best = search->rival = NULL;
    search->walk.path.length = search->walk.visits = 0;
    text_add(&search->walk.path, hierarchy);
    if (naming != CGROUP_BY_PATH)
        return descend(&search->walk, 0);
    text_format(&search->walk.path, "/%s", search->name + strspn(search->name, "/"));
    if (type_of(text_string(&search->walk.path)) == type_of(hierarchy))
        propose(search, 0);
}

static bool has_processes(const char *folder)
{
    struct pid_list pids = {0};
    cgroup_list(folder, &pids);
    const bool any = pids.count > 0;
    vec_free(&pids);
    return any;
}

static bool explain_absence(struct search *search, enum cgroup_naming naming, struct error *error)
{
    CLEANUP(text_free) struct text advice = {0};
    if (naming == CGROUP_BY_PATH)
        return fail(error, "there is no cgroup %s; /proc/PID/cgroup gives a process's", search->name);
    if (naming == CGROUP_BY_CONTAINER)
        return fail(error,
                    "no running container has an id that starts with '%s'; glim goes by the names of "
                    "cgroups, so give the id and not the name",
                    search->name);
    if (naming == CGROUP_BY_POD)
        return fail(error,
                    "no pod with the uid '%s' is running on this machine; `kubectl get pod NAME -o "
                    "jsonpath={.metadata.uid}` gives a pod's",
                    search->name);
    if (!suggestions_write(&search->near, &advice))
        text_add(&advice, "; `systemctl status` shows those that are");
    return fail(error, "no unit %s is running%s", search->name, text_string(&advice));
}

static bool search_all(struct search *search, enum cgroup_naming naming, const struct folders *hierarchies,
                       struct text *folder, struct error *error)
{
    if (!hierarchies->count)
        return fail(error, "no cgroup file system is mounted; mount the host's at /sys/fs/cgroup, or use -p");
    vec_each (hierarchy, hierarchies) {
        search_in(search, naming, *hierarchy);
        if (search->rival)
            return fail(error, "'%s' fits both %s and %s; give more of it, or one of those to --cgroup",
                        search->name, search->rival, search->best);
        const bool is_alive = search->best && has_processes(search->best);
        if (is_alive || (search->best && !folder->length)) {
            folder->length = 0;
            text_add(folder, search->best);
        }
        if (is_alive)
            break;
    }
    return folder->length || explain_absence(search, naming, error);
}

bool cgroup_find(enum cgroup_naming naming, const char *name, struct text *folder, struct error *error)
{
    struct search search = {{.visit = naming == CGROUP_BY_UNIT  ? judge_unit
                                      : naming == CGROUP_BY_POD ? judge_pod
                                                                : judge_container},
                            .name = name};
    struct folders hierarchies = {0};
    folder->length = 0;
    if (naming == CGROUP_BY_PATH &&
        (type_of(name) == CGROUP2_SUPER_MAGIC || type_of(name) == CGROUP_SUPER_MAGIC))
        text_add(folder, name);
    else if (naming == CGROUP_BY_UNIT && !is_unit(name))
        search.name = arena_format(&search.arena, "%s.service", name);
    else if (naming == CGROUP_BY_CONTAINER)
        search.name = cgroup_bare_id(name);
    search.near.wanted = search.name;
    list_mounts(&search.arena, "cgroup2", &hierarchies);
    list_mounts(&search.arena, "cgroup", &hierarchies);
    struct stat status;
    const bool ok = (folder->length || search_all(&search, naming, &hierarchies, folder, error)) &&
                    ((stat(text_string(folder), &status) == 0 && S_ISDIR(status.st_mode)) ||
                     fail(error, "%s is no cgroup; name its folder", text_string(folder)));
    vec_free(&hierarchies);
    text_free(&search.walk.path);
    arena_free(&search.arena);
    return ok;
}

struct pod_census {
    struct walk walk;
    struct arena arena;
    void (*take)(void *context, const char *uid, uint64_t id);
    void *context;
};

/* Pods are not looked for in a pod, nor in a leaf. */
static bool count_pod(struct walk *walk, const char *name, unsigned depth)
{
    (void)depth;
    struct pod_census *census = (struct pod_census *)walk;
    const char *uid = pod_uid(&census->arena, name);
    if (uid)
        census->take(census->context, uid, cgroup_id(text_string(&walk->path)));
    return !(uid && strstr(text_string(&walk->path), "kubepods")) && !is_leaf(text_string(&walk->path));
}

void cgroup_each_pod(void (*take)(void *context, const char *uid, uint64_t id), void *context)
{
    struct pod_census census = {{.visit = count_pod}, .take = take, .context = context};
    struct folders hierarchies = {0};
    list_mounts(&census.arena, "cgroup2", &hierarchies);
    vec_each (hierarchy, &hierarchies) {
        census.walk.path.length = 0;
        text_add(&census.walk.path, *hierarchy);
        descend(&census.walk, 0);
    }
    vec_free(&hierarchies);
    text_free(&census.walk.path);
    arena_free(&census.arena);
}
