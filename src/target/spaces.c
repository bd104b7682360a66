/* Only executable mappings are kept: one of them says where all of its file was loaded. A mapping stays until
 * another covers it, even after an unmap or an exec, since addresses are often named long after they were
 * seen. */
#include "target/spaces.h"

#include "base/clock.h"
#include "base/match.h"
#include "target/mapped_file.h"
#include "target/mapping_feed.h"
#include "target/procfs.h"

/* An address in no mapping sends glim back to /proc, but no more often than this. */
#define RELIST_INTERVAL (50 * MILLISECOND)

/* So many processes stay known after their exit. */
enum {
    DEPARTED_KEPT = 8192
};

struct mapping {
    uint64_t start, end, offset;
    struct mapped_file *file; /* NULL for anonymous memory */
    uint64_t serial;          /* higher for a later one */
    bool sought;              /* the file was looked for through this mapping */
};

struct mappings {
    VEC_FIELDS(struct mapping);
};

struct space {
    pid_t pid;
    struct mappings mappings; /* by address, without overlaps */
    uint64_t listed_at;
    bool watched;
};

struct spaces {
    struct arena arena;
    struct table by_pid, files;
    struct files *read;
    struct mapping_feed feed;
    uint64_t serial;
    bool watches_many;
    struct pid_list departures;
};

struct spaces *spaces_new(struct files *files)
{
    struct spaces *spaces = allocate_zeroed(1, sizeof *spaces);
    spaces->read = files;
    return spaces;
}

static void free_space(struct space *space)
{
    vec_free(&space->mappings);
    free(space);
}

void spaces_free(struct spaces *spaces)
{
    if (!spaces)
        return;
    mapping_feed_close(&spaces->feed);
    size_t cursor = 0;
    for (struct space *space; (space = table_next(&spaces->by_pid, &cursor));)
        free_space(space);
    cursor = 0;
    for (struct mapped_file *file; (file = table_next(&spaces->files, &cursor));)
        mapped_file_close(file);
    vec_free(&spaces->departures);
    table_free(&spaces->files);
    table_free(&spaces->by_pid);
    arena_free(&spaces->arena);
    free(spaces);
}

static struct space *space_of(struct spaces *spaces, pid_t pid)
{
    struct space *space = table_get(&spaces->by_pid, (uint64_t)pid);
    if (!space) {
        space = allocate_zeroed(1, sizeof *space);
        space->pid = pid;
        table_put(&spaces->by_pid, (uint64_t)pid, space);
    }
    return space;
}

static struct mapped_file *file_of(struct spaces *spaces, const struct mapping_news *news)
{
    if (!news->inode && !same(news->path, "[vdso]"))
        return NULL;
    uint64_t key = hash_string(news->path) ^ news->inode ^ news->device << 32;
    struct mapped_file *file = table_get(&spaces->files, key);
    if (!file) {
        file = arena_new(&spaces->arena, struct mapped_file);
        file->path = arena_string(&spaces->arena, news->path, strlen(news->path));
        file->device = news->device;
        file->inode = news->inode;
        file->fd = -1;
        table_put(&spaces->files, key, file);
    }
    return file;
}

/* The index of the first mapping that ends after the address. */
static size_t index_from(const struct mappings *mappings, uint64_t address)
{
    size_t first = 0;
    for (size_t end = mappings->count; first < end;) {
        size_t middle = first + (end - first) / 2;
        if (mappings->items[middle].end <= address)
            first = middle + 1;
        else
            end = middle;
    }
    return first;
}

static struct mapping *mapping_at(const struct space *space, uint64_t address)
{
    size_t index = index_from(&space->mappings, address);
    bool inside = index < space->mappings.count && space->mappings.items[index].start <= address;
    return inside ? &space->mappings.items[index] : NULL;
}

/* Cuts back whatever the new mapping covers. */
static void overlay(struct mappings *mappings, const struct mapping *added)
{
    struct mappings merged = {0};
    vec_each (old, mappings)
        if (old->start < added->start)
            vec_push(&merged, *old)->end = MIN(old->end, added->start);
    vec_push(&merged, *added);
    vec_each (old, mappings) {
        if (old->end > added->end) {
            struct mapping *rest = vec_push(&merged, *old);
            rest->start = MAX(old->start, added->end);
            rest->offset += rest->start - old->start;
        }
    }
    vec_free(mappings);
    *mappings = merged;
}

static void take_news(void *context, const struct mapping_news *news)
{
    struct spaces *spaces = context;
    if (news->kind == NEWS_EXIT && news->thread == news->pid)
        vec_push(&spaces->departures, news->pid);
    if (news->kind != NEWS_MAPPING && news->kind != NEWS_FORK)
        return;
    struct space *space = space_of(spaces, news->pid);
    if (news->kind == NEWS_FORK) {
        const struct space *parent = space_of(spaces, news->parent);
        space->watched = true;
        space->mappings.count = 0;
        vec_each (mapping, &parent->mappings)
            vec_push(&space->mappings, *mapping);
        return;
    }
    struct mapping added = {news->start,           news->end,        news->offset,
                            file_of(spaces, news), ++spaces->serial, false};
    if (added.file && (space->watched || spaces->watches_many))
        mapped_file_open(added.file, space->pid, added.start, added.end);
    struct mapping *known = mapping_at(space, added.start);
    if (known && known->start == added.start && known->end == added.end)
        *known = added;
    else
        overlay(&space->mappings, &added);
}

void spaces_update(struct spaces *spaces)
{
    mapping_feed_drain(&spaces->feed, take_news, spaces);
}

void spaces_tidy(struct spaces *spaces)
{
    if (spaces->departures.count < (size_t)2 * DEPARTED_KEPT)
        return;
    const size_t dropped = spaces->departures.count - DEPARTED_KEPT;
    for (size_t i = 0; i < dropped; i++) {
        const pid_t pid = spaces->departures.items[i];
        struct space *space = table_get(&spaces->by_pid, (uint64_t)pid);
        if (space && !procfs_vitals(pid, &(struct vitals){0})) {
            table_remove(&spaces->by_pid, (uint64_t)pid);
            free_space(space);
        }
    }
    spaces->departures.count = DEPARTED_KEPT;
    memmove(spaces->departures.items, spaces->departures.items + dropped, vec_bytes(&spaces->departures));
}

static void list(struct spaces *spaces, struct space *space)
{
    spaces_update(spaces);
    mapping_feed_list(space->pid, take_news, spaces);
    space->listed_at = monotonic_now();
}

void spaces_tell(struct spaces *spaces, const struct mapping_news *news)
{
    spaces->watches_many = true;
    if (news->kind == NEWS_FORK && !space_of(spaces, news->parent)->mappings.count)
        list(spaces, space_of(spaces, news->parent));
    take_news(spaces, news);
}

void spaces_list(struct spaces *spaces, pid_t pid)
{
    space_of(spaces, pid)->watched = true;
    list(spaces, space_of(spaces, pid));
}

void spaces_watch(struct spaces *spaces, pid_t pid)
{
    spaces_update(spaces);
    struct space *space = space_of(spaces, pid);
    if (!space->watched && !spaces->watches_many)
        mapping_feed_follow(&spaces->feed, pid);
    space->watched = true;
    list(spaces, space);
}

void spaces_watch_many(struct spaces *spaces, int cgroup)
{
    spaces->watches_many = mapping_feed_follow_many(&spaces->feed, cgroup);
}

static void refresh(struct spaces *spaces, struct space *space)
{
    if (!space->listed_at || monotonic_now() - space->listed_at >= RELIST_INTERVAL)
        list(spaces, space);
    else
        spaces_update(spaces);
}

/* The result is valid until mappings are next taken in. */
static struct mapping *find_code(struct spaces *spaces, struct space *space, uint64_t address)
{
    struct mapping *mapping = mapping_at(space, address);
    if (mapping)
        return mapping;
    refresh(spaces, space);
    return mapping_at(space, address);
}

/* Turns an address of the process into one of the mapping's file. False if that cannot be read. */
static bool link_address(struct spaces *spaces, const struct space *space, struct mapping *mapping,
                         uint64_t address, uint64_t *linked)
{
    if (!mapping->file)
        return false;
    if (!mapping->sought)
        mapped_file_open(mapping->file, space->pid, mapping->start, mapping->end);
    mapping->sought = true;
    const struct image *image = mapped_file_image(mapping->file, spaces->read, space->pid);
    if (!image)
        return false;
    vec_each (segment, &image->segments) {
        if (segment->executable && segment->offset < mapping->offset + (mapping->end - mapping->start) &&
            mapping->offset < segment->offset + segment->size) {
            *linked = address - mapping->start + mapping->offset - segment->offset + segment->address;
            return true;
        }
    }
    return false;
}

/* A file's data lies next to its code, on either side. */
static const char *symbol_near(struct spaces *spaces, const struct space *space, uint64_t address,
                               uint64_t *offset)
{
    size_t next = index_from(&space->mappings, address);
    size_t first = next && !mapping_at(space, address) ? next - 1 : next;
    for (size_t i = first; i <= next && i < space->mappings.count; i++) {
        struct mapping *mapping = &space->mappings.items[i];
        uint64_t linked;
        const struct symbol *symbol = link_address(spaces, space, mapping, address, &linked)
                                          ? mapped_file_symbol(mapping->file, linked)
                                          : NULL;
        if (symbol) {
            *offset = linked - symbol->address;
            return symbol->name;
        }
    }
    return NULL;
}

const char *spaces_symbol(struct spaces *spaces, pid_t pid, uint64_t address, uint64_t *offset)
{
    spaces_update(spaces);
    struct space *space = space_of(spaces, pid);
    if (!mapping_at(space, address))
        refresh(spaces, space);
    return symbol_near(spaces, space, address, offset);
}

struct module *spaces_module(struct spaces *spaces, pid_t pid, uint64_t address, uint64_t *linked)
{
    struct space *space = space_of(spaces, pid);
    struct mapping *mapping = find_code(spaces, space, address);
    return mapping && link_address(spaces, space, mapping, address, linked) ? mapping->file->module : NULL;
}

bool spaces_place(struct spaces *spaces, pid_t pid, uint64_t address, bool in_call, struct code_place *out)
{
    struct space *space = space_of(spaces, pid);
    struct mapping *mapping = find_code(spaces, space, address);
    *out = (struct code_place){.rule = frame_rule_by_pointer()};
    if (mapping && link_address(spaces, space, mapping, address, &out->linked)) {
        out->module = mapping->file->module;
        out->rule = frame_rules_at(&mapping->file->frames, out->linked, in_call);
    }
    out->path = mapping && mapping->file ? mapping->file->path : NULL;
    return mapping || !space->mappings.count;
}
