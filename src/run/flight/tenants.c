#include "run/flight/tenants.h"

#include "run/flight/kept.h"

#include <dirent.h>
#include <malloc.h>
#include <stdio.h>

enum {
    MOST_SITTINGS = 2 * FLIGHT_EXECS_TOLD
};

struct tenant {
    struct ring_note note;
    uint32_t execs, init_execs, sittings; /* at the latest portrait */
    struct pid_list first_members;
};

static const char *folder_of(const struct tenants *self, const char *name, struct text *out)
{
    text_format(out, "%s/%.*s", self->pod->path, FLIGHT_NAME, name);
    return text_string(out);
}

/* If nobody is left to portray, the earlier portrait stays, unless it is of a program that was replaced. */
static void portray(struct tenants *self, uint32_t index)
{
    const struct flight_ring *ring = rings_at(self->rings, index);
    struct tenant *tenant = &self->all[index];
    const uint64_t owner = ring_owner(ring);
    const uint32_t execs = ring->execs, init_execs = ring->init_execs;
    if (owner != tenant->note.owner) {
        vec_free(&tenant->first_members);
        *tenant = (struct tenant){.note.owner = owner};
    }
    if (!owner || tenant->sittings == MOST_SITTINGS ||
        (tenant->sittings && init_execs == tenant->init_execs && execs == tenant->execs))
        return;
    CLEANUP(text_free) struct text folder = {0};
    struct portrait fresh;
    portrait_of_cgroup(&fresh, folder_of(self, ring->name, &folder));
    if (fresh.count || !tenant->sittings)
        tenant->note.portrait = fresh;
    else if (init_execs != tenant->init_execs)
        tenant->note.portrait.count = 0;
    tenant->execs = execs;
    tenant->init_execs = init_execs;
    tenant->sittings++;
    registry_publish_note(self->registration, index, &tenant->note);
}

static void keep(struct tenants *self, uint32_t index)
{
    const struct flight_ring *ring = rings_at(self->rings, index);
    CLEANUP(arena_free) struct arena arena = {0};
    const char *container = cgroup_container_id(&arena, ring->name);
    if (!container || ring->owner == self->pod->cgroup)
        return;
    struct recording recording = {
        .head = {.string_limit = self->card->string_limit, .portrait = self->all[index].note.portrait}};
    struct error error;
    snapshot_add(&recording.snapshot, self->rings, index);
    recording.snapshot.is_partial |= rings_ran_out(self->rings);
    if (!kept_write(&recording, self->pod->cgroup, ring->owner, container, self->kept_size, &error)) {
        error_add_context(&error, "the recording of container %.12s was not kept", container);
        say_error(&error);
        snprintf(self->card->trouble, sizeof self->card->trouble, "%s", error.text);
        registry_publish(self->registration, self->card);
    }
    snapshot_free(&recording.snapshot);
    malloc_trim(0);
}

static bool lodge(struct tenants *self, uint32_t index, const char *name)
{
    CLEANUP(text_free) struct text folder = {0};
    const uint64_t owner = cgroup_id(folder_of(self, name, &folder));
    if (!owner)
        return false;
    rings_assign(self->rings, index, owner, name);
    tap_assign_ring(self->tap, index, owner);
    portray(self, index);
    if (!cgroup_list(text_string(&folder), &self->all[index].first_members))
        rings_set_state(self->rings, index, RING_DESERTED);
    return true;
}

/* Returns the first ring that is left. */
static uint32_t lodge_present_containers(struct tenants *self)
{
    uint32_t index = 1;
    self->all = allocate_zeroed(self->rings->layout.count, sizeof *self->all);
    DIR *entries = opendir(self->pod->path);
    if (!entries)
        return index;
    for (const struct dirent *entry; index < self->rings->layout.count && (entry = readdir(entries));)
        index += entry->d_type == DT_DIR && *entry->d_name != '.' && lodge(self, index, entry->d_name);
    closedir(entries);
    return index;
}

void tenants_open(struct tenants *self)
{
    for (uint32_t index = self->pod ? lodge_present_containers(self) : 1; index < self->rings->layout.count;
         index++)
        tap_offer_ring(self->tap, index);
}

uint32_t tenants_ring_of(const struct tenants *self, pid_t pid)
{
    for (uint32_t index = 1; self->all && index < self->rings->layout.count; index++)
        vec_each (member, &self->all[index].first_members)
            if (*member == pid)
                return index;
    return 0;
}

void tenants_update(struct tenants *self)
{
    for (uint32_t index = 1; index < self->rings->layout.count; index++) {
        const enum ring_state state = ring_state(rings_at(self->rings, index));
        if (self->pod && state <= RING_DESERTED)
            portray(self, index);
        if (state != RING_DESERTED)
            continue;
        if (self->pod)
            keep(self, index);
        rings_set_state(self->rings, index, RING_SETTLED);
    }
}

void tenants_release(struct tenants *self)
{
    for (uint32_t index = 1; index < self->rings->layout.count; index++) {
        if (ring_state(rings_at(self->rings, index)) == RING_SETTLED) {
            rings_set_state(self->rings, index, RING_OFFERED);
            tap_offer_ring(self->tap, index);
        }
    }
}

void tenants_close(struct tenants *self)
{
    for (uint32_t index = 0; self->all && index < self->rings->layout.count; index++)
        vec_free(&self->all[index].first_members);
    free(self->all);
}
