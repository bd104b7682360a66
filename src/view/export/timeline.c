#include "view/export/timeline.h"

#include "base/clock.h"
#include "view/export/first_flame.h"
#include "view/json.h"

/* The kernel's ids are below 2^22, which leaves the numbers above for all else that needs a track. */
enum {
    ID_BITS = 22,
    RUN_ID = 1 << ID_BITS, /* as a pid, the run itself; added to a tid, that thread's profile */
    SOURCE_SHIFT = ID_BITS + 1,
    FIRST_GOROUTINE = 1 << 30,
    MOST_NAMED = 64 * 1024, /* after which they are named again */
};

static const struct value *field(const struct value *record, const char *key)
{
    return record ? value_field(record, key, strlen(key)) : NULL;
}

const char *saved_text(struct arena *arena, const struct value *record, const char *key)
{
    const struct value *value = field(record, key);
    return value && value->kind == VALUE_STRING ? arena_string(arena, (const char *)value->bytes, value->size)
                                                : "";
}

/* One file can hold several sources, so they go by name. */
static uint32_t source_base(struct timeline *self, const char *source)
{
    const uint64_t hash = hash_string(source ? source : "");
    uintptr_t number = (uintptr_t)table_get(&self->sources, hash);
    if (!number && self->sources.count < MOST_NAMED)
        table_put(&self->sources, hash, (void *)(number = self->sources.count + 1));
    return (uint32_t)(number - 1) << SOURCE_SHIFT;
}

static void note_programs(struct timeline *self, const struct run_source *source)
{
    const struct value *targets = field(source->start, "targets");
    const uint32_t base = source_base(self, source->name);
    for (const struct value *target = targets && targets->kind == VALUE_LIST ? targets->first : NULL; target;
         target = target->next) {
        const struct value *pid = field(target, "pid");
        const char *path = saved_text(&self->arena, target, "exe"), *slash = strrchr(path, '/');
        if (*path && pid && pid->kind == VALUE_UNSIGNED)
            table_put(&self->programs, base + (uint32_t)pid->number, (void *)(slash ? slash + 1 : path));
    }
}

void timeline_open(struct timeline *self, const struct run_start *start)
{
    self->start = start->time;
    for (size_t i = 0; i < start->source_count; i++)
        note_programs(self, &start->sources[i]);
    text_add(&self->output->pending, "{\"traceEvents\":[");
}

void timeline_free(struct timeline *self)
{
    table_free(&self->named);
    table_free(&self->programs);
    table_free(&self->sources);
    arena_free(&self->arena);
}

static void write_microseconds(struct text *out, const char *key, uint64_t nanoseconds)
{
    json_number(out, key, nanoseconds / MICROSECOND);
    text_char(out, '.');
    for (uint64_t place = 100; place; place /= 10)
        text_char(out, (char)('0' + nanoseconds / place % 10));
}

struct text *timeline_begin(struct timeline *self, char phase, const char *category, const char *name,
                            struct track track, uint64_t time)
{
    struct text *out = &self->output->pending;
    text_add(out, self->has_records ? ",\n{\"ph\":\"" : "\n{\"ph\":\"");
    self->has_records = true;
    text_char(out, phase);
    text_char(out, '"');
    json_string(out, "name", name);
    json_string(out, "cat", category);
    json_number(out, "pid", track.pid);
    json_number(out, "tid", track.tid);
    write_microseconds(out, "ts", time - MIN(time, self->start));
    return out;
}

void timeline_end(struct timeline *self, const struct text *args)
{
    struct text *out = &self->output->pending;
    if (args && args->length) {
        text_add(out, ",\"args\":{");
        text_append(out, args->bytes + 1, args->length - 1);
        text_char(out, '}');
    }
    text_char(out, '}');
    output_keep_up(self->output);
}

void timeline_slice(struct timeline *self, const char *category, const char *name, struct track track,
                    uint64_t time, uint64_t duration, const struct text *args)
{
    write_microseconds(timeline_begin(self, 'X', category, name, track, time), "dur", duration);
    timeline_end(self, args);
}

void timeline_instant(struct timeline *self, const char *category, const char *name, struct track track,
                      uint64_t time, char scope, const struct text *args)
{
    json_string(timeline_begin(self, 'i', category, name, track, time), "s", (char[]){scope, 0});
    timeline_end(self, args);
}

static bool is_new(struct timeline *self, struct track track)
{
    if (table_get(&self->named, track_key(track)))
        return false;
    if (self->named.count >= MOST_NAMED)
        table_free(&self->named);
    table_put(&self->named, track_key(track), self);
    return true;
}

static void write_name(struct timeline *self, const char *what, struct track track, struct text *name)
{
    CLEANUP(text_free) struct text args = {0};
    json_string(&args, "name", text_string(name));
    timeline_begin(self, 'M', "__metadata", what, track, 0);
    timeline_end(self, &args);
}

static void name_process(struct timeline *self, const struct event *event, struct track track)
{
    CLEANUP(text_free) struct text name = {0};
    const char *program = table_get(&self->programs, track.pid);
    if (event->source)
        text_format(&name, "%s: ", event->source);
    text_add(&name, !event->pid ? "glim" : program ? program : event->comm ? event->comm : "process");
    if (event->pid && track.pid != event->pid)
        text_format(&name, " (pid %u)", event->pid);
    write_name(self, "process_name", track, &name);
}

static void name_thread(struct timeline *self, const struct event *event, struct track track)
{
    CLEANUP(text_free) struct text name = {0};
    if (!event->pid)
        text_add(&name, "run");
    else if (event->kind == EVENT_STACK)
        text_format(&name, "profile of %s %u", event->comm ? event->comm : "thread", event->tid);
    else if (event->goid)
        text_format(&name, "goroutine %lu", event->goid);
    else
        text_format(&name, "thread %u", event->tid);
    write_name(self, "thread_name", track, &name);
}

struct track timeline_track(struct timeline *self, const struct event *event)
{
    const uint32_t base = source_base(self, event->source);
    struct track track = {base + event->pid, base + event->tid};
    if (!event->pid)
        track.pid = track.tid = base + RUN_ID;
    else if (event->kind == EVENT_STACK)
        track.tid += RUN_ID;
    else if (event->goid)
        track.tid = FIRST_GOROUTINE + (uint32_t)(event->goid % FIRST_GOROUTINE);
    if (is_new(self, (struct track){track.pid, UINT32_MAX}))
        name_process(self, event, track);
    if (is_new(self, track))
        name_thread(self, event, track);
    return track;
}
