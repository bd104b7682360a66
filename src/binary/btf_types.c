#include "binary/btf_types.h"

#include "base/match.h"

#include <bpf/btf.h>

enum {
    WORD = 8,
    SEARCHES_WORTH_AN_INDEX = 4,
};

/* What a pointer's `target_entry` holds: a name, or else an id. */
struct reference {
    const char *name;
    uint32_t id;
};

static struct type *opaque(const struct btf_types *source)
{
    return types_by_id(source->types, 1);
}

static struct type *read_target(void *context, void *entry)
{
    const struct reference *reference = entry;
    struct type *type =
        reference->name ? btf_types_find(context, reference->name) : btf_types_read(context, reference->id);
    return type ? type : opaque(context);
}

void btf_types_init(struct btf_types *source, struct types *types)
{
    *source = (struct btf_types){.types = types};
    types->read_target = read_target;
    types->context = source;
}

void btf_types_free(struct btf_types *source)
{
    if (source->types->context == source) {
        source->types->read_target = NULL;
        source->types->context = NULL;
    }
    table_free(&source->functions);
    table_free(&source->read);
    btf__free(source->btf);
}

const struct btf *btf_types_load(struct btf_types *source)
{
    if (!source->tried)
        source->btf = btf__parse_raw("/sys/kernel/btf/vmlinux");
    source->tried = true;
    return source->btf;
}

static const char *copy_name(struct btf_types *source, uint32_t offset)
{
    const char *name = btf__name_by_offset(source->btf, offset);
    return name && *name ? arena_string(&source->types->arena, name, strlen(name)) : NULL;
}

static uint32_t find_id(struct btf_types *source, const char *name, uint32_t kind)
{
    int id = btf_types_load(source) ? btf__find_by_name_kind(source->btf, name, kind) : 0;
    return id > 0 ? (uint32_t)id : 0;
}

/* Moves past typedefs and qualifiers. The kernel has checked that its BTF has no loops and no bad ids. */
static uint32_t peel(const struct btf *btf, uint32_t id)
{
    for (const struct btf_type *raw;
         (raw = btf__type_by_id(btf, id)) && (btf_is_mod(raw) || btf_is_typedef(raw));)
        id = raw->type;
    return id;
}

static void read_integer(const struct btf_type *raw, struct type *type)
{
    uint8_t encoding = btf_int_encoding(raw);
    type->kind = encoding & BTF_INT_BOOL     ? TYPE_BOOL
                 : encoding & BTF_INT_SIGNED ? TYPE_SIGNED
                                             : TYPE_UNSIGNED;
    if (same(type->name, "char"))
        type->text = TEXT_CHARACTER;
    else if (type->size == 1 && type->kind == TYPE_UNSIGNED)
        type->text = TEXT_BYTE;
}

static uint32_t enumerator_name(const struct btf_type *raw, size_t index)
{
    return btf_is_enum(raw) ? btf_enum(raw)[index].name_off : btf_enum64(raw)[index].name_off;
}

static uint64_t enumerator_value(const struct btf_type *raw, size_t index)
{
    if (btf_is_enum64(raw))
        return btf_enum64_value(&btf_enum64(raw)[index]);
    int32_t value = btf_enum(raw)[index].val;
    return btf_kflag(raw) ? (uint64_t)(int64_t)value : (uint32_t)value;
}

static void read_enum(struct btf_types *source, const struct btf_type *raw, struct type *type)
{
    type->kind = TYPE_ENUM;
    type->is_signed = btf_kflag(raw);
    type->count = btf_vlen(raw);
    type->enumerators = arena_array(&source->types->arena, struct enumerator, type->count);
    for (size_t i = 0; i < type->count; i++)
        type->enumerators[i] =
            (struct enumerator){copy_name(source, enumerator_name(raw, i)), enumerator_value(raw, i)};
}

static void make_pointer(struct btf_types *source, struct reference to, struct type *type)
{
    type->kind = to.name || to.id ? TYPE_POINTER : TYPE_ADDRESS;
    type->size = type->alignment = WORD;
    type->indirect = type->kind == TYPE_POINTER;
    if (type->indirect)
        type->target_entry = arena_copy(&source->types->arena, &to, sizeof to);
}

static void read_pointer(struct btf_types *source, const struct btf_type *raw, struct type *type)
{
    uint32_t id = peel(source->btf, raw->type);
    bool is_code = btf_is_func_proto(btf__type_by_id(source->btf, id));
    make_pointer(source, (struct reference){.id = is_code ? 0 : id}, type);
}

static void read_array(struct btf_types *source, const struct btf_array *array, struct type *type)
{
    type->kind = TYPE_ARRAY;
    type->target = btf_types_read(source, array->type);
    type->count = array->nelems;
    type->size = type->count * type->target->size;
    type->alignment = type->target->alignment;
    type->indirect = type->target->indirect && type->count;
    type->open_ended = !type->count;
}

static void read_struct(struct btf_types *source, const struct btf_type *raw, struct type *type)
{
    bool packed = false;
    type->kind = TYPE_STRUCT;
    type->size = raw->size;
    type->members = arena_array(&source->types->arena, struct member, btf_vlen(raw));
    for (uint32_t i = 0; i < btf_vlen(raw); i++) {
        uint32_t first = btf_member_bit_offset(raw, i);
        struct member member = {
            .name = copy_name(source, btf_members(raw)[i].name_off),
            .type = btf_types_read(source, btf_members(raw)[i].type),
            .offset = first / 8,
            .first_bit = first % 8,
            .bits = (uint8_t)btf_member_bitfield_size(raw, i),
        };
        if (!member.name && member.type->kind != TYPE_STRUCT)
            continue; /* padding */
        type->members[type->count++] = member;
        type->indirect |= member.type->indirect;
        type->alignment = MAX(type->alignment, member.type->alignment);
        packed |= !member.bits && member.offset % member.type->alignment;
    }
    if (packed || type->size % type->alignment)
        type->alignment = 1;
}

static struct type *read_new(struct btf_types *source, const struct btf_type *raw)
{
    struct type type = {.name = copy_name(source, raw->name_off), .alignment = 1};
    if (btf_is_int(raw) || btf_is_any_enum(raw) || btf_is_float(raw))
        type.size = type.alignment = (uint16_t)MAX(raw->size, 1);
    if (btf_is_int(raw)) {
        read_integer(raw, &type);
    } else if (btf_is_float(raw)) {
        type.kind = TYPE_FLOAT;
    } else if (btf_is_any_enum(raw)) {
        read_enum(source, raw, &type);
    } else if (btf_is_ptr(raw)) {
        read_pointer(source, raw, &type);
    } else if (btf_is_array(raw)) {
        read_array(source, btf_array(raw), &type);
    } else if (btf_is_composite(raw)) {
        read_struct(source, raw, &type);
    } else if (btf_is_fwd(raw) && type.name) {
        uint32_t definition = find_id(source, type.name, btf_kflag(raw) ? BTF_KIND_UNION : BTF_KIND_STRUCT);
        if (definition)
            return btf_types_read(source, definition);
    }
    return types_add(source->types, &type);
}

struct type *btf_types_read(struct btf_types *source, uint32_t id)
{
    id = btf_types_load(source) ? peel(source->btf, id) : 0;
    const struct btf_type *raw = id ? btf__type_by_id(source->btf, id) : NULL;
    if (!raw)
        return opaque(source);
    struct type *type = table_get(&source->read, id);
    if (!type) {
        type = read_new(source, raw);
        table_put(&source->read, id, type);
    }
    return type;
}

struct type *btf_types_find(struct btf_types *source, const char *name)
{
    static const struct {
        const char *keyword;
        uint32_t kind;
    } spellings[] = {
        {"struct ", BTF_KIND_STRUCT}, {"union ", BTF_KIND_UNION}, {"enum ", BTF_KIND_ENUM},
        {"enum ", BTF_KIND_ENUM64},   {"", BTF_KIND_TYPEDEF},     {"", BTF_KIND_INT},
    };
    for (size_t i = 0; i < COUNT_OF(spellings); i++) {
        if (!starts_with(name, spellings[i].keyword))
            continue;
        const char *rest = name + strlen(spellings[i].keyword);
        uint32_t id = *rest ? find_id(source, rest, spellings[i].kind) : 0;
        if (id)
            return btf_types_read(source, id);
    }
    return NULL;
}

struct type *btf_types_pointer_to(struct btf_types *source, const char *name)
{
    struct type type = {0};
    make_pointer(source, (struct reference){.name = arena_string(&source->types->arena, name, strlen(name))},
                 &type);
    return types_add(source->types, &type);
}

bool btf_types_enumerator(struct btf_types *source, const char *name, uint64_t *value)
{
    const struct btf *btf = btf_types_load(source);
    for (uint32_t id = 1, count = btf ? btf__type_cnt(btf) : 0; id < count; id++) {
        const struct btf_type *raw = btf__type_by_id(btf, id);
        for (size_t i = 0; btf_is_any_enum(raw) && i < btf_vlen(raw); i++) {
            if (same(btf__name_by_offset(btf, enumerator_name(raw, i)), name)) {
                *value = enumerator_value(raw, i);
                return true;
            }
        }
    }
    return false;
}

static void index_functions(struct btf_types *source)
{
    for (uint32_t id = btf__type_cnt(source->btf) - 1; id > 0; id--) {
        const struct btf_type *raw = btf__type_by_id(source->btf, id);
        if (btf_is_func(raw))
            table_put(&source->functions, hash_string(btf__name_by_offset(source->btf, raw->name_off)),
                      (void *)(uintptr_t)id);
    }
}

uint32_t btf_types_function(struct btf_types *source, const char *name)
{
    if (!btf_types_load(source))
        return 0;
    if (++source->function_searches == SEARCHES_WORTH_AN_INDEX)
        index_functions(source);
    if (source->functions.count) {
        uint32_t id = (uint32_t)(uintptr_t)table_get(&source->functions, hash_string(name));
        if (!id || same(btf__name_by_offset(source->btf, btf__type_by_id(source->btf, id)->name_off), name))
            return id;
    }
    return find_id(source, name, BTF_KIND_FUNC);
}

static const struct btf_type *prototype_of(const struct btf *btf, uint32_t id)
{
    const struct btf_type *raw = btf__type_by_id(btf, peel(btf, id));
    if (raw && (btf_is_func(raw) || btf_is_ptr(raw)))
        raw = btf__type_by_id(btf, peel(btf, raw->type));
    return raw && btf_is_func_proto(raw) ? raw : NULL;
}

struct type *btf_types_parameters(struct btf_types *source, uint32_t id, size_t skipped)
{
    const struct btf_type *prototype = btf_types_load(source) ? prototype_of(source->btf, id) : NULL;
    if (!prototype)
        return NULL;
    struct arena *arena = &source->types->arena;
    struct type list = {.kind = TYPE_STRUCT, .alignment = WORD};
    list.members = arena_array(arena, struct member, btf_vlen(prototype));
    const struct btf_param *parameters = btf_params(prototype);
    /* A parameter without a type is the "..." of a variadic function. */
    for (size_t i = skipped; i < btf_vlen(prototype) && parameters[i].type; i++) {
        const char *name = copy_name(source, parameters[i].name_off);
        struct type *type = btf_types_read(source, parameters[i].type);
        list.members[list.count++] =
            (struct member){.name = name ? name : arena_format(arena, "arg%zu", i - skipped),
                            .type = type,
                            .offset = list.size};
        list.size += align_up(type->size, WORD);
        list.indirect |= type->indirect;
    }
    return types_add(source->types, &list);
}

struct type *btf_types_result(struct btf_types *source, uint32_t id)
{
    const struct btf_type *prototype = btf_types_load(source) ? prototype_of(source->btf, id) : NULL;
    return prototype && peel(source->btf, prototype->type) ? btf_types_read(source, prototype->type) : NULL;
}
