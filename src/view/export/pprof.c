/* pprof's profile.proto. Repeated fields may come in any order, so each string, function and location is
 * written when it is first needed. */
#include "base/escape.h"
#include "view/export/export.h"
#include "view/export/first_flame.h"
#include "view/export/protobuf.h"

#include <libdeflate.h>

enum {
    PROFILE_SAMPLE_TYPE = 1,
    PROFILE_SAMPLE = 2,
    PROFILE_MAPPING = 3,
    PROFILE_LOCATION = 4,
    PROFILE_FUNCTION = 5,
    PROFILE_STRING = 6,
    PROFILE_TIME = 9,
    PROFILE_DURATION = 10,
    PROFILE_PERIOD_TYPE = 11,
    PROFILE_PERIOD = 12,
    PROFILE_COMMENT = 13,
    TYPE_NAME = 1,
    TYPE_UNIT = 2,
    SAMPLE_LOCATIONS = 1,
    SAMPLE_VALUES = 2,
    ID = 1, /* of a mapping, a location or a function */
    MAPPING_FILE = 5,
    MAPPING_HAS_FUNCTIONS = 7, /* and then files, lines and inlined frames */
    MAPPING_HAS_INLINED = 10,
    LOCATION_MAPPING = 2,
    LOCATION_LINE = 4,
    LINE_FUNCTION = 1,
    LINE_NUMBER = 2,
    FUNCTION_NAME = 2,
    FUNCTION_FILE = 4,
};

enum {
    USER_MAPPING = 1,
    KERNEL_MAPPING,
    /* libdeflate cannot stream. A gzip file may have many members, though, and most profiles fit in one. */
    MEMBER_SIZE = 4 * 1024 * 1024,
    COMPRESSION_LEVEL = 6,
};

/* Where a node's code is: its frame, with those that it is inlined into. */
struct place {
    uint32_t location;
    uint32_t caller; /* the node above all those frames */
};

struct pprof {
    struct output *output;
    const struct stack_tree *tree;
    struct libdeflate_compressor *compressor;
    struct text profile, message, part, string;
    struct table strings, functions, locations; /* their ids */
    struct place *places;                       /* by node */
};

static void compress(struct pprof *self)
{
    struct text *out = &self->output->pending;
    const size_t room = libdeflate_gzip_compress_bound(self->compressor, self->profile.length);
    out->length += libdeflate_gzip_compress(self->compressor, self->profile.bytes, self->profile.length,
                                            text_room(out, room), room);
    self->profile.length = 0;
    output_keep_up(self->output);
}

static void add(struct pprof *self, unsigned field, struct text *contents)
{
    if (self->profile.length >= MEMBER_SIZE)
        compress(self);
    protobuf_nest(&self->profile, field, contents);
}

/* Ids count from 1. True if this one is new. */
static bool number(struct table *ids, uint64_t key, uint32_t *id)
{
    *id = (uint32_t)(uintptr_t)table_get(ids, key);
    if (*id)
        return false;
    *id = (uint32_t)ids->count + 1;
    table_put(ids, key, (void *)(uintptr_t)*id);
    return true;
}

/* pprof prints names as they are, so they are escaped here. */
static uint32_t string_id(struct pprof *self, const char *string)
{
    uint32_t id = 0;
    if (string && *string && number(&self->strings, hash_string(string), &id)) {
        escape_plain(&self->string, string);
        add(self, PROFILE_STRING, &self->string);
    }
    return id;
}

/* Without a system name, pprof leaves the name alone. With one, it would strip what stands in brackets. */
static uint32_t function_id(struct pprof *self, const struct call_frame *frame)
{
    const uint32_t name = string_id(self, frame->function), file = string_id(self, frame->file);
    uint32_t id;
    if (number(&self->functions, (uint64_t)name << 32 | file, &id)) {
        protobuf_number(&self->part, ID, id);
        protobuf_number(&self->part, FUNCTION_NAME, name);
        protobuf_number(&self->part, FUNCTION_FILE, file);
        add(self, PROFILE_FUNCTION, &self->part);
    }
    return id;
}

static void place_node(struct pprof *self, uint32_t index)
{
    const struct stack_node *nodes = self->tree->nodes.items, *node = &nodes[index];
    const struct call_frame *frames = self->tree->frames.items;
    const struct place host =
        frames[node->frame].inlined ? self->places[node->parent] : (struct place){.caller = node->parent};
    struct place *place = &self->places[index];
    place->caller = host.caller;
    if (!number(&self->locations, (uint64_t)host.location << 32 | node->frame, &place->location))
        return;
    protobuf_number(&self->message, ID, place->location);
    protobuf_number(&self->message, LOCATION_MAPPING,
                    frames[node->frame].in_kernel ? KERNEL_MAPPING : USER_MAPPING);
    for (; index != place->caller; index = nodes[index].parent) {
        const struct call_frame *frame = &frames[nodes[index].frame];
        const uint32_t function = function_id(self, frame);
        protobuf_number(&self->part, LINE_FUNCTION, function);
        protobuf_number(&self->part, LINE_NUMBER, (uint64_t)MAX(frame->line, 0));
        protobuf_nest(&self->message, LOCATION_LINE, &self->part);
    }
    add(self, PROFILE_LOCATION, &self->message);
}

static void add_sample(struct pprof *self, uint32_t index, enum flame_unit unit)
{
    const struct stack_node *node = &self->tree->nodes.items[index];
    for (; index; index = self->places[index].caller)
        protobuf_varint(&self->part, self->places[index].location);
    protobuf_nest(&self->message, SAMPLE_LOCATIONS, &self->part);
    protobuf_varint(&self->part, node->amount);
    if (unit == FLAME_SAMPLES)
        protobuf_varint(&self->part, node->nanoseconds);
    protobuf_nest(&self->message, SAMPLE_VALUES, &self->part);
    add(self, PROFILE_SAMPLE, &self->message);
}

static void add_type(struct pprof *self, unsigned field, const char *name, const char *unit)
{
    protobuf_number(&self->message, TYPE_NAME, string_id(self, name));
    protobuf_number(&self->message, TYPE_UNIT, string_id(self, unit));
    add(self, field, &self->message);
}

static void add_types(struct pprof *self, const struct digest_flame *flame)
{
    const bool is_cpu = flame->unit == FLAME_SAMPLES, is_count = flame->unit == FLAME_COUNT;
    const char *name = is_cpu                ? "cpu"
                       : !is_count           ? "delay"
                       : *flame->name == '@' ? flame->name
                                             : "events",
               *unit = is_count ? "count" : "nanoseconds";
    if (is_cpu)
        add_type(self, PROFILE_SAMPLE_TYPE, "samples", "count");
    add_type(self, PROFILE_SAMPLE_TYPE, name, unit);
    add_type(self, PROFILE_PERIOD_TYPE, name, unit);
    protobuf_number(&self->profile, PROFILE_PERIOD,
                    is_cpu ? self->tree->nanoseconds / MAX(self->tree->amount, 1) : 1);
}

/* It says that the names are all there, so that pprof looks for no binary. */
static void add_mapping(struct pprof *self, uint32_t id, const char *file)
{
    protobuf_number(&self->message, ID, id);
    protobuf_number(&self->message, MAPPING_FILE, string_id(self, file));
    for (unsigned field = MAPPING_HAS_FUNCTIONS; field <= MAPPING_HAS_INLINED; field++)
        protobuf_number(&self->message, field, true);
    add(self, PROFILE_MAPPING, &self->message);
}

static void add_comment(struct pprof *self, const char *comment)
{
    protobuf_number(&self->profile, PROFILE_COMMENT, string_id(self, comment));
}

static void add_facts(struct pprof *self, const struct digest_facts *facts)
{
    CLEANUP(arena_free) struct arena arena = {0};
    protobuf_number(&self->profile, PROFILE_TIME, facts->wall_time);
    protobuf_number(&self->profile, PROFILE_DURATION, facts->duration);
    if (facts->lost)
        add_comment(self, arena_format(&arena, "glim lost %lu events", facts->lost));
    vec_each (probe, &facts->throttled)
        add_comment(self, arena_format(&arena, "glim's budget had %s off for some of the time", probe->name));
    vec_each (gap, &facts->gaps)
        add_comment(self, *gap);
}

static void write_profile(struct output *output, const struct digest_flame *flame,
                          const struct digest_facts *facts)
{
    const struct stack_tree *tree = flame->tree;
    struct pprof self = {.output = output,
                         .tree = tree,
                         .compressor = libdeflate_alloc_compressor(COMPRESSION_LEVEL),
                         .places = allocate_zeroed(tree->nodes.count, sizeof *self.places)};
    if (!self.compressor)
        abort();                              /* as for any other memory */
    add(&self, PROFILE_STRING, &self.string); /* string 0 is empty */
    add_types(&self, flame);
    add_mapping(&self, USER_MAPPING, NULL);
    add_mapping(&self, KERNEL_MAPPING, "[kernel.kallsyms]");
    add_facts(&self, facts);
    for (uint32_t node = 1; node < tree->nodes.count && !output->failure; node++) {
        place_node(&self, node);
        if (tree->nodes.items[node].amount)
            add_sample(&self, node, flame->unit);
    }
    compress(&self);

    libdeflate_free_compressor(self.compressor);
    text_free(&self.profile);
    text_free(&self.message);
    text_free(&self.part);
    text_free(&self.string);
    table_free(&self.strings);
    table_free(&self.functions);
    table_free(&self.locations);
    free(self.places);
}

bool pprof_write(struct output *output, const struct digest *digest, struct error *error)
{
    return first_flame_write(output, digest, write_profile, "pprof", error);
}
