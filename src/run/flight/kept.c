#include "run/flight/kept.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/match.h"
#include "run/flight/dump.h"

#include <dirent.h>
#include <errno.h>
#include <stdio.h>
#include <unistd.h>

/* A name is DUMP_PREFIX, the two ids of cgroups, the container's id and SUFFIX. */
#define ID_FORMAT "%016lx-"
#define SUFFIX ".ring"
#define EDITION "glim " GLIM_VERSION " 1"

enum {
    ID_LENGTH = 17,
    POD_SHARES = 4, /* so that one pod's crash loop does not push out the others' recordings */
    MOST_BYTES = 257 << 20,
};

static const char *folder_in(struct arena *arena)
{
    return arena_format(arena, "%s/containers", registry_folder());
}

static const char *prefix_of(struct arena *arena, uint64_t pod)
{
    return arena_format(arena, DUMP_PREFIX ID_FORMAT, pod);
}

static bool write_file(const struct recording *recording, const char *path, struct error *error)
{
    struct output output;
    if (!output_open(&output, path, error))
        return false;
    text_append(&output.pending, &recording->head, sizeof recording->head);
    vec_each (record, &recording->snapshot.records) {
        text_append(&output.pending, *record, (*record)->size);
        if (output_is_full(&output))
            output_flush(&output);
    }
    return output_close(&output, error);
}

bool kept_write(struct recording *recording, uint64_t pod, uint64_t cgroup, const char *container,
                uint64_t most, struct error *error)
{
    CLEANUP(arena_free) struct arena arena = {0};
    const char *folder = folder_in(&arena), *prefix = prefix_of(&arena, pod);
    const char *name = arena_format(&arena, "%s" ID_FORMAT "%s" SUFFIX, prefix, cgroup, container);
    const char *draft = arena_format(&arena, "%s/%sdraft", folder, prefix);
    snprintf(recording->head.edition, sizeof recording->head.edition, "%s", EDITION);
    recording->head.is_partial = recording->snapshot.is_partial;
    recording->head.epoch = wall_now() - monotonic_now();
    mkdir(folder, 0700);
    const bool ok = write_file(recording, draft, error) &&
                    (rename(draft, arena_format(&arena, "%s/%s", folder, name)) == 0 ||
                     fail_errno(error, errno, "cannot write in %s", folder));
    if (!ok) {
        unlink(draft);
        return false;
    }
    dumps_prune(folder, prefix, SUFFIX, name, most / POD_SHARES);
    dumps_prune(folder, DUMP_PREFIX, SUFFIX, name, most);
    return true;
}

static void list(struct arena *arena, const char *prefix, struct kept_files *out)
{
    const char *path = folder_in(arena);
    DIR *folder = opendir(path);
    if (!folder)
        return;
    const size_t ids = strlen(DUMP_PREFIX) + ID_LENGTH, container = ids + ID_LENGTH;
    for (const struct dirent *entry; (entry = readdir(folder));) {
        const char *name = entry->d_name;
        if (starts_with(name, prefix) && ends_with(name, SUFFIX) && strlen(name) > container + strlen(SUFFIX))
            vec_push(out,
                     (struct kept_file){
                         arena_string(arena, name + container, strlen(name + container) - strlen(SUFFIX)),
                         arena_format(arena, "%s/%s", path, name), strtoull(name + ids, NULL, 16)});
    }
    closedir(folder);
}

void kept_list(struct arena *arena, struct kept_files *out)
{
    list(arena, DUMP_PREFIX, out);
}

static bool take_records(struct snapshot *snapshot, const char *bytes, size_t size)
{
    while (size >= SHORT_RECORD) {
        const struct syscall_record *record = (const struct syscall_record *)bytes;
        if (!flight_record_fits(record->size, size))
            return false;
        vec_push(&snapshot->records, record);
        bytes += record->size;
        size -= record->size;
    }
    return !size;
}

bool kept_read(const struct kept_file *file, struct recording *out, struct error *error)
{
    struct text all = {0};
    const bool is_read = file_read(file->path, MOST_BYTES, &all);
    const int reason = errno;
    vec_push(&out->snapshot.copies, (uint8_t *)all.bytes);
    if (!is_read)
        return fail_errno(error, reason, "cannot read %s", file->path);
    if (all.length < sizeof out->head || memcmp(all.bytes, EDITION, sizeof EDITION) != 0 ||
        !take_records(&out->snapshot, all.bytes + sizeof out->head, all.length - sizeof out->head))
        return fail(error, "%s is damaged, or from another version of glim", file->path);
    memcpy(&out->head, all.bytes, sizeof out->head);
    out->snapshot.is_partial = out->head.is_partial;
    return true;
}

void kept_drop_pod(uint64_t pod)
{
    CLEANUP(arena_free) struct arena arena = {0};
    struct kept_files files = {0};
    list(&arena, prefix_of(&arena, pod), &files);
    vec_each (file, &files)
        unlink(file->path);
    vec_free(&files);
}

void kept_drop_all(void)
{
    CLEANUP(arena_free) struct arena arena = {0};
    file_remove_tree(folder_in(&arena));
}
