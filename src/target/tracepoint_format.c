/* A field is a line such as
 *
 *     field:const char * filename;    offset:24;    size:8;    signed:0;
 *
 * The numbers describe the slot. For a system call every slot is an unsigned word, so the declaration
 * decides. */
#include "target/tracepoint_format.h"

#include "base/match.h"

#include <ctype.h>
#include <stdio.h>

enum {
    WORD = 8,
    LONGEST_LINE = 512,
};

struct field {
    const char *name;
    char base[LONGEST_LINE]; /* the declared type, without qualifiers, stars and brackets */
    uint64_t offset, size, count;
    unsigned stars;
    bool is_signed, is_array, is_qualified, is_data_location;
};

static const struct integer {
    const char *names; /* each between bars */
    uint8_t size, kind, text;
} integers[] = {
    {"|char|", 1, TYPE_SIGNED, TEXT_CHARACTER},
    {"|signed char|s8|__s8|int8_t|", 1, TYPE_SIGNED, TEXT_NONE},
    {"|unsigned char|u8|__u8|uint8_t|", 1, TYPE_UNSIGNED, TEXT_BYTE},
    {"|bool|_Bool|", 1, TYPE_BOOL, TEXT_NONE},
    {"|short|s16|__s16|int16_t|", 2, TYPE_SIGNED, TEXT_NONE},
    {"|unsigned short|u16|__u16|uint16_t|umode_t|", 2, TYPE_UNSIGNED, TEXT_NONE},
    {"|int|s32|__s32|int32_t|pid_t|clockid_t|", 4, TYPE_SIGNED, TEXT_NONE},
    {"|unsigned|unsigned int|u32|__u32|uint32_t|uid_t|gid_t|", 4, TYPE_UNSIGNED, TEXT_NONE},
    {"|long|long long|s64|__s64|int64_t|ssize_t|off_t|loff_t|", 8, TYPE_SIGNED, TEXT_NONE},
    {"|unsigned long|unsigned long long|u64|__u64|uint64_t|size_t|sector_t|", 8, TYPE_UNSIGNED, TEXT_NONE},
};

static bool is_among(const char *name, const char *names)
{
    char barred[LONGEST_LINE + 2];
    snprintf(barred, sizeof barred, "|%s|", name);
    return strstr(names, barred) != NULL;
}

static struct type *add_integer(struct types *types, const char *name, struct integer model)
{
    return types_add(types,
                     &(struct type){.name = name ? arena_string(&types->arena, name, strlen(name)) : NULL,
                                    .size = model.size,
                                    .alignment = model.size,
                                    .kind = model.kind,
                                    .text = model.text});
}

static struct type *common_integer(struct types *types, const char *name)
{
    for (size_t i = 0; i < COUNT_OF(integers); i++)
        if (is_among(name, integers[i].names))
            return add_integer(types, name, integers[i]);
    return NULL;
}

/* What the numbers alone say of `size` bytes. */
static struct type *plain_bytes(struct types *types, uint64_t size, bool is_signed)
{
    if (size != 1 && size != 2 && size != 4 && size != WORD)
        return types_add(types, &(struct type){.size = size, .alignment = 1});
    return add_integer(
        types, NULL,
        (struct integer){.size = (uint8_t)size, .kind = is_signed ? TYPE_SIGNED : TYPE_UNSIGNED});
}

static struct type *pointer_type(struct btf_types *source, const char *base, unsigned stars)
{
    struct type pointer = {.kind = TYPE_ADDRESS, .size = WORD, .alignment = WORD};
    if (stars == 1 && same(base, "void"))
        return types_add(source->types, &pointer);
    pointer.target = stars > 1 ? pointer_type(source, base, stars - 1) : common_integer(source->types, base);
    if (!pointer.target)
        return btf_types_pointer_to(source, base);
    pointer.kind = TYPE_POINTER;
    pointer.indirect = true;
    return types_add(source->types, &pointer);
}

static struct type *declared_type(struct btf_types *source, const struct field *field)
{
    if (field->stars)
        return pointer_type(source, field->base, field->stars);
    struct type *type = common_integer(source->types, field->base);
    bool numbers_suffice = !field->is_array && field->size < WORD;
    if (!type && !numbers_suffice)
        type = btf_types_find(source, field->base);
    return type && type->size ? type : NULL;
}

static struct type *array_type(struct btf_types *source, const struct field *field)
{
    struct type *element = declared_type(source, field);
    if (!element || field->size % element->size) {
        bool divides = field->count && field->size && field->size % field->count == 0;
        element = plain_bytes(source->types, divides ? field->size / field->count : 1, field->is_signed);
    }
    return types_add(source->types, &(struct type){.kind = TYPE_ARRAY,
                                                   .target = element,
                                                   .size = field->size,
                                                   .count = field->size / element->size,
                                                   .alignment = element->alignment,
                                                   .indirect = element->indirect && field->size,
                                                   .open_ended = !field->size});
}

static struct type *field_type(struct btf_types *source, const struct field *field)
{
    if (field->is_data_location) {
        struct type *word = plain_bytes(source->types, field->size, false);
        word->is_data_location = true;
        return word;
    }
    if (field->is_array)
        return array_type(source, field);
    /* bpftrace widens just these to their slot, and scripts print what it does. */
    if (field->size == WORD && !field->stars && !field->is_qualified &&
        is_among(field->base, "|int|unsigned|unsigned int|u32|pid_t|uid_t|gid_t|"))
        return plain_bytes(source->types, WORD, same(field->base, "int"));
    struct type *type = declared_type(source, field);
    return type && type->size <= field->size ? type
                                             : plain_bytes(source->types, field->size, field->is_signed);
}

static bool number_after(const char *text, const char *label, uint64_t *number)
{
    const char *at = strstr(text, label);
    if (at)
        *number = strtoull(at + strlen(label), NULL, 10);
    return at && *number <= UINT16_MAX;
}

static void parse_type_words(char *words, struct field *field)
{
    for (const char *at = words; *at; at++)
        field->stars += *at == '*';
    size_t length = 0;
    for (char *rest, *word = strtok_r(words, " *", &rest); word; word = strtok_r(NULL, " *", &rest)) {
        if (same(word, "__data_loc"))
            field->is_data_location = true;
        else if (is_one_of(word, "const volatile __user") || starts_with(word, "__attribute__"))
            field->is_qualified = true;
        else /* no longer than the line that it comes from */
            length += (size_t)sprintf(field->base + length, "%s%s", length ? " " : "", word);
    }
}

/* Cuts up `line`. The field's name is kept in `arena`. */
static bool parse_field(char *line, struct arena *arena, struct field *field)
{
    line += strspn(line, " \t");
    char *end = strchr(line, ';');
    if (!starts_with(line, "field:") || !end || !number_after(end, "offset:", &field->offset) ||
        !number_after(end, "size:", &field->size))
        return false;
    field->is_signed = strstr(end, "signed:1") != NULL;
    char *declaration = line + strlen("field:");
    *end = '\0';
    char *bracket = strchr(declaration, '[');
    if (bracket && end[-1] == ']') {
        field->is_array = true;
        field->count = strtoull(bracket + 1, NULL, 10);
        end = bracket;
    }
    char *name = end;
    while (name > declaration && (isalnum((uint8_t)name[-1]) || name[-1] == '_'))
        name--;
    field->name = arena_string(arena, name, (size_t)(end - name));
    *name = '\0';
    parse_type_words(declaration, field);
    return name != end;
}

struct type *tracepoint_format_parse(struct btf_types *source, const char *format)
{
    struct arena *arena = &source->types->arena;
    struct type record = {.kind = TYPE_STRUCT, .alignment = WORD};
    VEC(struct member) members = {0};
    while (*format) {
        char line[LONGEST_LINE];
        size_t length = strcspn(format, "\n");
        snprintf(line, sizeof line, "%.*s", (int)MIN(length, sizeof line - 1), format);
        format += length + (format[length] == '\n');
        struct field field = {0};
        if (!parse_field(line, arena, &field))
            continue;
        struct type *type = field_type(source, &field);
        vec_push(&members, (struct member){.name = field.name, .type = type, .offset = field.offset});
        record.size = MAX(record.size, field.offset + field.size);
        record.indirect |= type->indirect;
    }
    record.count = members.count;
    if (members.count)
        record.members = arena_copy(arena, members.items, vec_bytes(&members));
    vec_free(&members);
    return types_add(source->types, &record);
}
