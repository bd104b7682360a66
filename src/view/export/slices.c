#include "view/export/slices.h"

enum {
    MOST_HELD_BYTES = 24 * 1024 * 1024,
    TABLE_BYTES_EACH = 128,
};

struct held {
    struct held *outer;
    struct track track;
    uint64_t id, time;
    uint32_t depth;
    bool is_nested; /* false once what was around it has ended, or something has taken its place */
    struct text args;
    char name[];
};

/* An id is unique only within its source. */
static uint64_t key_of(const struct event *event)
{
    return event->id + (event->source ? hash_string(event->source) * UINT64_C(0x9e3779b97f4a7c15) : 0);
}

static size_t size_of(const struct held *held)
{
    return sizeof *held + strlen(held->name) + held->args.length + TABLE_BYTES_EACH;
}

static struct held *hold(struct slices *self, const struct event *event, const char *name,
                         const struct text *args)
{
    const size_t name_size = strlen(name) + 1;
    struct held *held = allocate_zeroed(1, sizeof *held + name_size + args->length);
    *held = (struct held){.track = timeline_track(self->timeline, event),
                          .id = event->id,
                          .time = event->time,
                          .depth = event->depth,
                          .is_nested = true,
                          .args = {.bytes = held->name + name_size, .length = args->length}};
    memcpy(held->name, name, name_size);
    if (args->length)
        memcpy(held->args.bytes, args->bytes, args->length);
    self->bytes += size_of(held);
    return held;
}

static void release(struct slices *self, struct held *held)
{
    self->bytes -= held ? size_of(held) : 0;
    free(held);
}

static struct text *join(struct slices *self, const struct held *held, const char *more, size_t length)
{
    self->joined.length = 0;
    if (held)
        text_append(&self->joined, held->args.bytes, held->args.length);
    text_append(&self->joined, more, length);
    return &self->joined;
}

/* A slice up to `end` if it may have run until then, and otherwise a mark where it began. */
static void write_unfinished(struct slices *self, struct held *held, const char *category, uint64_t end)
{
    static const char note[] = ",\"unfinished\":true";
    const struct text *args = join(self, held, note, strlen(note));
    if (held->is_nested && end > held->time)
        timeline_slice(self->timeline, category, held->name, held->track, held->time, end - held->time, args);
    else
        timeline_instant(self->timeline, category, held->name, held->track, held->time, 't', args);
    release(self, held);
}

static int by_time(const void *left, const void *right)
{
    const struct held *a = *(struct held *const *)left, *b = *(struct held *const *)right;
    return a->time != b->time ? COMPARE(a->time, b->time) : COMPARE(a->id, b->id);
}

static void write_all(struct slices *self, struct table *table, const char *category, uint64_t end)
{
    VEC(struct held *) all = {0};
    struct held *held;
    for (size_t cursor = 0; (held = table_next(table, &cursor));)
        vec_push(&all, held);
    vec_sort(&all, by_time);
    vec_each (each, &all)
        write_unfinished(self, *each, category, end);
    vec_free(&all);
    table_free(table);
}

void slices_finish(struct slices *self, uint64_t end)
{
    write_all(self, &self->by_id, "call", end);
    write_all(self, &self->blocked, "syscall", end);
    table_free(&self->innermost);
}

/* If too much is held, it all becomes marks. The returns that follow still get slices of their own. */
static void make_room(struct slices *self)
{
    if (self->bytes > MOST_HELD_BYTES)
        slices_finish(self, 0);
}

/* Ends the nesting of a track's calls at this depth and deeper, and gives the one that is then innermost. */
static struct held *unnest(struct slices *self, struct track track, uint32_t depth)
{
    struct held *held = table_get(&self->innermost, track_key(track));
    for (; held && held->depth >= depth; held = held->outer)
        held->is_nested = false;
    if (held)
        table_put(&self->innermost, track_key(track), held);
    else
        table_remove(&self->innermost, track_key(track));
    return held;
}

void slices_call(struct slices *self, const struct event *event, const struct text *args)
{
    make_room(self);
    if (!event->may_return || table_get(&self->by_id, key_of(event)))
        return timeline_instant(self->timeline, "call", event->function,
                                timeline_track(self->timeline, event), event->time, 't', args);
    struct held *held = hold(self, event, event->function, args);
    held->outer = unnest(self, held->track, held->depth);
    table_put(&self->innermost, track_key(held->track), held);
    table_put(&self->by_id, key_of(event), held);
}

/* An asynchronous slice has a track to itself, so it may overlap any other. */
static void write_apart(struct slices *self, const struct event *event, const struct text *args)
{
    const struct track track = timeline_track(self->timeline, event);
    for (int is_end = 0; is_end < 2; is_end++) {
        struct text *out = timeline_begin(self->timeline, is_end ? 'e' : 'b', "call", event->function, track,
                                          event->time - (is_end ? 0 : MIN(event->duration, event->time)));
        text_format(out, ",\"id2\":{\"local\":\"0x%lx\"}", event->id);
        timeline_end(self->timeline, is_end ? NULL : args);
    }
}

void slices_return(struct slices *self, const struct event *event, const struct text *results)
{
    struct held *held = table_get(&self->by_id, key_of(event));
    const struct text *args = join(self, held, results->bytes, results->length);
    if (held && held->is_nested) {
        unnest(self, held->track, held->depth);
        timeline_slice(self->timeline, "call", held->name, held->track, held->time, event->duration, args);
    } else {
        write_apart(self, event, args);
    }
    table_remove(&self->by_id, key_of(event));
    release(self, held);
}

void slices_syscall(struct slices *self, const struct event *event, const char *name, const struct text *args)
{
    make_room(self);
    const struct track track = timeline_track(self->timeline, event);
    struct held *earlier = table_get(&self->blocked, track_key(track));
    table_remove(&self->blocked, track_key(track));
    /* The record that should have followed the earlier one may have been lost. */
    if (earlier && (event->kind == EVENT_SYSCALL_PENDING || strcmp(earlier->name, name) != 0))
        write_unfinished(self, earlier, "syscall", 0);
    else
        release(self, earlier);
    if (event->kind == EVENT_SYSCALL_PENDING)
        table_put(&self->blocked, track_key(track), hold(self, event, name, args));
    else if (event->duration)
        timeline_slice(self->timeline, "syscall", name, track, event->time, event->duration, args);
    else
        timeline_instant(self->timeline, "syscall", name, track, event->time, 't', args);
}

static void free_held(struct table *table)
{
    void *held;
    for (size_t cursor = 0; (held = table_next(table, &cursor));)
        free(held);
    table_free(table);
}

void slices_free(struct slices *self)
{
    free_held(&self->by_id);
    free_held(&self->blocked);
    table_free(&self->innermost);
    text_free(&self->joined);
}
