#include "plan/shorten.h"

enum {
    WORD = 8,
    LARGEST_GAP = 64,
    RANGE_LIMIT = 512
};

struct shortener {
    const struct plan *plan;
    struct types *types;
    struct ranges *ranges;
    uint64_t size, most; /* of the result */
};

uint32_t elements_shown(const struct plan *plan, const struct type *element)
{
    return element->text != TEXT_NONE ? plan->limits.string : plan->limits.items;
}

static bool has_room(const struct shortener *shortener, uint64_t size)
{
    return shortener->size + size <= shortener->most && shortener->ranges->count < RANGE_LIMIT;
}

static void add_range(struct shortener *shortener, uint64_t offset, uint64_t size)
{
    const uint64_t piece = shortener->plan->machine_limits.read;
    for (uint64_t at = 0; at < size; at += piece)
        vec_push(shortener->ranges, (struct range){offset + at, MIN(size - at, piece)});
    shortener->size += align_up(size, WORD);
}

static struct type *left_out(struct shortener *shortener)
{
    return types_add(shortener->types, &(struct type){.kind = TYPE_OPAQUE, .open_ended = true});
}

static struct type *add_large(struct shortener *shortener, struct type *type, uint64_t offset);

static struct type *add_array(struct shortener *shortener, struct type *type, uint64_t offset)
{
    struct type array = *type, *element = type->target;
    uint64_t start = shortener->size;
    /* One character more tells a string that fits exactly from one that is cut. */
    uint64_t wanted =
        MIN(type->count, elements_shown(shortener->plan, element) + (element->text == TEXT_CHARACTER));
    array.whole_count = type->count;
    if (element->size <= READ_WHOLE_UP_TO) {
        array.count = MIN(wanted, (shortener->most - MIN(shortener->most, start)) / element->size);
        add_range(shortener, offset, array.count * element->size);
    } else {
        size_t first = shortener->ranges->count;
        array.target = add_large(shortener, element, offset);
        size_t each = shortener->ranges->count - first;
        for (array.count = MIN(wanted, 1); array.count < wanted && has_room(shortener, array.target->size);
             array.count++)
            for (size_t i = first; i < first + each; i++)
                add_range(shortener, shortener->ranges->items[i].offset + array.count * element->size,
                          shortener->ranges->items[i].size);
    }
    array.size = shortener->size - start;
    return types_add(shortener->types, &array);
}

static uint64_t member_size(const struct member *member)
{
    return member->bits ? (member->first_bit + member->bits + 7U) / 8 : member->type->size;
}

/* Reads a run of small members at once, and returns how many. */
static size_t add_run(struct shortener *shortener, struct member *members, size_t available, uint64_t offset,
                      uint64_t struct_start)
{
    uint64_t start = members->offset, end = start;
    size_t count = 0;
    for (struct member *member = members; count < available; member++, count++) {
        uint64_t new_end = MAX(end, member->offset + member_size(member));
        if (member->type->size > READ_WHOLE_UP_TO || member->offset < start ||
            member->offset > end + LARGEST_GAP || !has_room(shortener, new_end - start))
            break;
        end = new_end;
        member->offset += shortener->size - struct_start - start;
    }
    add_range(shortener, offset + start, end - start);
    return count;
}

static struct type *add_struct(struct shortener *shortener, struct type *type, uint64_t offset)
{
    struct type shortened = *type;
    uint64_t start = shortener->size;
    shortened.members =
        arena_copy(&shortener->types->arena, type->members, type->count * sizeof *type->members);
    for (size_t done = 0; done < type->count;) {
        struct member *member = &shortened.members[done];
        size_t count = add_run(shortener, member, type->count - done, offset, start);
        done += MAX(count, 1);
        if (count)
            continue;
        uint64_t at = shortener->size - start;
        member->type = member->type->size > READ_WHOLE_UP_TO
                           ? add_large(shortener, member->type, offset + member->offset)
                           : left_out(shortener);
        member->offset = at;
        member->bits = 0;
    }
    shortened.size = shortener->size - start;
    return types_add(shortener->types, &shortened);
}

static struct type *add_large(struct shortener *shortener, struct type *type, uint64_t offset)
{
    if (!has_room(shortener, WORD) || (type->kind != TYPE_ARRAY && type->kind != TYPE_STRUCT))
        return left_out(shortener);
    return type->kind == TYPE_ARRAY ? add_array(shortener, type, offset)
                                    : add_struct(shortener, type, offset);
}

struct type *shorten(const struct plan *plan, struct types *types, struct type *type, struct ranges *ranges)
{
    struct shortener shortener = {plan, types, ranges, .most = plan_record_room(plan) / 3};
    return add_large(&shortener, type, 0);
}
