/* The C in a script: names of types, and definitions of structs, unions and enums. */
#include "script/parser.h"

#include "script/types.h"

#define TAGS "struct union enum"
#define QUALIFIERS "const volatile restrict __user __rcu"
#define INTEGER_WORDS "unsigned signed char short int long"

enum {
    STAR_LIMIT = 8,
    INTEGER_WORD_LIMIT = 4, /* unsigned long long int */
};

static const char *parse_tagged(struct parser *parser, bool may_define);

static void skip_qualifiers(struct parser *parser)
{
    while (looking_at_word(parser, QUALIFIERS))
        parser_take(parser);
}

static const char *parse_base_name(struct parser *parser, bool may_define)
{
    skip_qualifiers(parser);
    if (looking_at_word(parser, TAGS))
        return parse_tagged(parser, may_define);
    bool has_words = looking_at_word(parser, INTEGER_WORDS);
    const char *name = expect_kind(parser, TOKEN_NAME, "a type").text;
    for (int i = 1; has_words && i < INTEGER_WORD_LIMIT && looking_at_word(parser, INTEGER_WORDS); i++)
        name = arena_format(parser->arena, "%s %s", name, parser_take(parser).text);
    return name;
}

static struct node *parse_stars(struct parser *parser, const char *name, struct span start)
{
    uint64_t stars = 0;
    for (skip_qualifiers(parser); take_if(parser, "*"); skip_qualifiers(parser))
        if (++stars > STAR_LIMIT)
            parser_refuse(parser, span_since(parser, start), "a type may have at most %d stars", STAR_LIMIT);
    return make_node(
        parser,
        (struct node){.kind = NODE_TYPE, .span = span_since(parser, start), .text = name, .number = stars});
}

struct node *parse_type(struct parser *parser)
{
    struct span start = parser->token.span;
    struct node *type = parse_stars(parser, parse_base_name(parser, false), start);
    if (looking_at(parser, "["))
        parser_refuse(parser, parser->token.span, "array types are not supported outside structs");
    return type;
}

bool type_in_parentheses(struct parser *parser, bool *certain)
{
    struct parser ahead = *parser;
    *certain = false;
    parser_take(&ahead);
    if (ahead.token.kind != TOKEN_NAME)
        return false;
    bool is_keyword = looking_at_word(&ahead, TAGS " " QUALIFIERS " " INTEGER_WORDS);
    const char *name = parser_take(&ahead).text;
    if (is_keyword && ahead.token.kind == TOKEN_NAME)
        return *certain = true;
    *certain = is_integer_type_name(name) || same(name, "void");
    if (*certain && looking_at(&ahead, "["))
        return true;
    while (take_if(&ahead, "*"))
        *certain = true;
    return looking_at(&ahead, ")");
}

/* Whether there was a packed attribute. Others could change the layout unseen, so they are refused. */
static bool parse_attribute(struct parser *parser)
{
    if (take_if(parser, "__packed"))
        return true;
    if (!take_if(parser, "__attribute__"))
        return false;
    parser_expect(parser, "(");
    parser_expect(parser, "(");
    if (!take_if(parser, "packed") && !take_if(parser, "__packed__"))
        parser_refuse(parser, parser->token.span, "attributes other than packed are not supported");
    parser_expect(parser, ")");
    parser_expect(parser, ")");
    return true;
}

static struct field_definition *parse_declarator(struct parser *parser, const char *base, struct span start)
{
    struct field_definition *field = arena_new(parser->arena, struct field_definition);
    field->type = parse_stars(parser, base, start);
    if (looking_at(parser, "("))
        parser_refuse(parser, parser->token.span,
                      "function pointers are not supported; declare the field as void *");
    bool is_anonymous_struct = strchr(base, '(') && looking_at(parser, ";");
    if (!is_anonymous_struct && !looking_at(parser, ":"))
        field->name = expect_kind(parser, TOKEN_NAME, "a field's name").text;
    while (field->dimension_count < FIELD_DIMENSION_LIMIT && take_if(parser, "[")) {
        field->dimensions[field->dimension_count++] = looking_at(parser, "]") ? 0 : parse_constant(parser);
        parser_expect(parser, "]");
    }
    field->is_bit_field = take_if(parser, ":");
    if (field->is_bit_field)
        field->bits = parse_constant(parser);
    if (field->is_bit_field && !field->bits && field->name)
        parser_refuse(parser, span_since(parser, start), "a bit field with a name needs at least one bit");
    return field;
}

static void parse_fields(struct parser *parser, struct struct_definition *definition)
{
    const struct field_definition **tail = &definition->fields;
    while (parser->token.kind != TOKEN_END && !looking_at(parser, "}")) {
        if (looking_at(parser, "#")) {
            parse_directive(parser);
            continue;
        }
        struct span start = parser->token.span;
        const char *base = parse_base_name(parser, true);
        do {
            struct field_definition *field = parse_declarator(parser, base, start);
            *tail = field;
            tail = &field->next;
        } while (take_if(parser, ","));
        if (!looking_at(parser, "}"))
            parser_expect(parser, ";");
    }
}

static void parse_enumerators(struct parser *parser)
{
    for (uint64_t value = 0; !looking_at(parser, "}"); value++) {
        struct token name = expect_kind(parser, TOKEN_NAME, "an enumerator");
        if (take_if(parser, "="))
            value = parse_constant(parser);
        define_constant(parser, name.text,
                        make_node(parser, (struct node){.kind = NODE_INTEGER, .number = value}));
        if (!take_if(parser, ","))
            break;
    }
}

static void add_definition(struct parser *parser, struct struct_definition *definition)
{
    for (const struct struct_definition *other = parser->structs; other; other = other->next)
        if (same(other->name, definition->name))
            parser_refuse(parser, definition->span, "%s is defined twice", definition->name);
    if (++parser->struct_count > STRUCT_COUNT_LIMIT)
        parser_refuse(parser, definition->span, "a script may define at most %d types", STRUCT_COUNT_LIMIT);
    definition->next = parser->structs;
    parser->structs = definition;
}

/* Gives the type's name. An anonymous one gets a name that no script can write. */
static const char *parse_tagged(struct parser *parser, bool may_define)
{
    struct token tag = parser_take(parser);
    bool packed = parse_attribute(parser);
    const char *name =
        may_define && looking_at(parser, "{")
            ? arena_format(parser->arena, "%s (anonymous %u)", tag.text, tag.span.offset)
            : arena_format(parser->arena, "%s %s", tag.text, expect_kind(parser, TOKEN_NAME, "a name").text);
    struct span span = span_since(parser, tag.span);
    if (!may_define || !take_if(parser, "{") || !parser_descend(parser))
        return name;
    struct struct_definition *definition = arena_new(parser->arena, struct struct_definition);
    *definition = (struct struct_definition){.name = name, .span = span};
    if (same(tag.text, "enum"))
        parse_enumerators(parser);
    else
        parse_fields(parser, definition);
    parser_expect(parser, "}");
    parser->depth--;
    definition->packed = parse_attribute(parser) || packed;
    add_definition(parser, definition);
    return name;
}

void parse_declaration(struct parser *parser)
{
    parse_tagged(parser, true);
}
