#include "run/flight/container.h"

#include "base/match.h"

#include <stdio.h>

/* Where a recording is: in a ring of a recorder, or else in a file. */
struct source {
    struct kept_file file;
    const struct recorder_card *card;
    uint32_t ring;
};

struct search {
    const char *wanted;
    struct arena arena;
    struct source best;
    const char *rival;
    bool rings_ran_out;
};

/* A whole id wins over those that it starts. Of two runs under one id, the later does. */
static void propose(struct search *search, struct source source)
{
    const char *id = source.file.container, *best = search->best.file.container;
    if (!id || !starts_with(id, search->wanted))
        return;
    if (!best || (same(id, best) ? source.file.cgroup >= search->best.file.cgroup : same(id, search->wanted)))
        search->best = source;
    else if (!same(id, best))
        search->rival = id;
}

static void search_rings(struct search *search, const struct recorder_card *card)
{
    CLEANUP(rings_close) struct rings rings;
    if (!rings_open(&rings, card->rings, -1, &(struct error){0}))
        return;
    search->rings_ran_out |= rings_ran_out(&rings);
    for (uint32_t index = 1; index < card->rings.count; index++) {
        const struct flight_ring *ring = rings_at(&rings, index);
        const uint64_t owner = ring_owner(ring);
        const char *name = arena_format(&search->arena, "%.*s", FLIGHT_NAME, ring->name);
        if (owner && ring_owner(ring) == owner)
            propose(search, (struct source){
                                {cgroup_container_id(&search->arena, name), .cgroup = owner}, card, index});
    }
}

static void search_files(struct search *search)
{
    struct kept_files files = {0};
    kept_list(&search->arena, &files);
    vec_each (file, &files)
        propose(search, (struct source){.file = *file});
    vec_free(&files);
}

/* False if the ring has meanwhile gone, or passed to another container. */
static bool read_ring(const struct source *source, struct recording *out)
{
    CLEANUP(rings_close) struct rings rings;
    struct ring_note note;
    if (!rings_open(&rings, source->card->rings, -1, &(struct error){0}))
        return false;
    snapshot_add(&out->snapshot, &rings, source->ring);
    out->snapshot.is_partial |= rings_ran_out(&rings);
    out->head.string_limit = source->card->string_limit;
    if (registry_read_note(source->card, source->ring, &note) && note.owner == source->file.cgroup)
        out->head.portrait = note.portrait;
    if (ring_owner(rings_at(&rings, source->ring)) == source->file.cgroup)
        return true;
    snapshot_free(&out->snapshot);
    return false;
}

static bool explain_absence(const struct search *search, struct error *error)
{
    return fail(error,
                "there is no recording of container %.12s: it was not being recorded, or later recordings "
                "have replaced it; %s",
                search->wanted,
                search->rings_ran_out ? "`flight status` shows a pod with too few --rings"
                                      : "`flight start` on its pod records from then on");
}

/* A ring passes on only after its file is written, so looking in this order misses neither. */
static bool fetch(struct search *search, const struct card_list *cards, struct recording *out,
                  struct error *error)
{
    vec_each (card, cards)
        if (card->has_containers)
            search_rings(search, card);
    search_files(search);
    if (search->rival && !same(search->best.file.container, search->wanted))
        return fail(error, "'%s' fits both container %s and %s; give more of it", search->wanted,
                    search->best.file.container, search->rival);
    if (search->best.card) {
        if (read_ring(&search->best, out))
            return true;
        search->best = (struct source){0};
        search_files(search);
    }
    return search->best.file.path ? kept_read(&search->best.file, out, error)
                                  : explain_absence(search, error);
}

static bool is_running(const char *id)
{
    CLEANUP(text_free) struct text folder = {0};
    struct residents residents = {0};
    if (cgroup_find(CGROUP_BY_CONTAINER, id, &folder, &(struct error){0}))
        cgroup_list_by_age(text_string(&folder), &residents);
    const bool any = residents.count > 0;
    vec_free(&residents);
    return any;
}

/* That of its main process, which the others follow: pid 1, or in a shared pid namespace the oldest. */
static const struct syscall_record *decisive_death(const struct recording *recording)
{
    const struct portrait *portrait = &recording->head.portrait;
    const struct syscall_record *best = NULL;
    int best_rank = 0;
    vec_each (each, &recording->snapshot.records) {
        const struct syscall_record *record = *each;
        if (record->kind != RECORD_DEATH || !(record->number & DEATH_OF_PROCESS))
            continue;
        const int rank = (record->number & DEATH_OF_INIT ? 2 : 0) +
                         (portrait->count && (uint32_t)portrait->targets[0].pid == record->pid);
        if (rank >= best_rank) {
            best = record;
            best_rank = rank;
        }
    }
    return best;
}

static void describe_end(struct container_dump *self, struct dump *dump)
{
    struct snapshot *snapshot = &self->recording.snapshot;
    snapshot_sort(snapshot);
    const struct syscall_record *death = decisive_death(&self->recording);
    text_add(&self->reason, death ? "the container ended: " : "the container ended");
    if (death)
        death_describe(&self->reason, death);
    dump->reason = text_string(&self->reason);
    dump->end = snapshot->records.count ? (*vec_last(&snapshot->records))->time : 0;
}

bool container_dump_find(struct container_dump *self, const char *id, struct dump *dump, struct error *error)
{
    struct search search = {.wanted = cgroup_bare_id(id)};
    struct card_list cards = {0};
    /* If it ends after this, the recording may lack its death. */
    const bool was_running = is_running(id),
               ok = registry_find(NULL, &(struct target_choice){0}, &cards, error) &&
                    fetch(&search, &cards, &self->recording, error);
    if (ok && (!was_running || !search.best.card))
        describe_end(self, dump);
    if (ok)
        snprintf(self->card.given, CARD_TEXT, "--container %s", search.best.file.container);
    self->card.string_limit = self->recording.head.string_limit;
    self->card.portrait = self->recording.head.portrait;
    dump->card = &self->card;
    dump->epoch = self->recording.head.epoch;
    dump->snapshot = self->recording.snapshot;
    vec_free(&cards);
    arena_free(&search.arena);
    return ok;
}

void container_dump_free(struct container_dump *self)
{
    text_free(&self->reason);
}
