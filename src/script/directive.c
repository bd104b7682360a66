/* The little of C's preprocessor that scripts use: constants, and conditions on whether a name is defined. */
#include "script/parser.h"

#include "base/memory.h"

struct constant {
    const char *name;
    const struct node *value;
};

/* The key under which `name` is, or would be put. */
static uint64_t constant_key(const struct parser *parser, const char *name)
{
    uint64_t key = hash_string(name);
    for (const struct constant *found;
         (found = table_get(&parser->constants, key)) && !same(found->name, name);)
        key++;
    return key;
}

void define_constant(struct parser *parser, const char *name, const struct node *value)
{
    struct constant constant = {name, value};
    table_put(&parser->constants, constant_key(parser, name),
              arena_copy(parser->arena, &constant, sizeof constant));
}

const struct node *constant_value(const struct parser *parser, const char *name)
{
    const struct constant *constant = table_get(&parser->constants, constant_key(parser, name));
    return constant ? constant->value : NULL;
}

static bool is_defined(const struct parser *parser, const char *name)
{
    return same(name, "BPFTRACE_HAVE_BTF") || table_get(&parser->constants, constant_key(parser, name));
}

static bool apply(enum operation operation, uint64_t a, uint64_t b, uint64_t *out)
{
    switch (operation) {
    case OP_ADD:
        *out = a + b;
        return true;
    case OP_SUBTRACT:
        *out = a - b;
        return true;
    case OP_MULTIPLY:
        *out = a * b;
        return true;
    case OP_DIVIDE:
    case OP_REMAINDER:
        if ((int64_t)b <= 0)
            return false;
        *out = (uint64_t)(operation == OP_DIVIDE ? (int64_t)a / (int64_t)b : (int64_t)a % (int64_t)b);
        return true;
    case OP_BIT_AND:
        *out = a & b;
        return true;
    case OP_BIT_OR:
        *out = a | b;
        return true;
    case OP_BIT_XOR:
        *out = a ^ b;
        return true;
    case OP_SHIFT_LEFT:
    case OP_SHIFT_RIGHT:
        *out = operation == OP_SHIFT_LEFT ? a << (b & 63) : a >> (b & 63);
        return b < 64;
    case OP_NEGATE:
        *out = -a;
        return true;
    case OP_COMPLEMENT:
        *out = ~a;
        return true;
    default:
        return false;
    }
}

static uint64_t fold(struct parser *parser, const struct node *node)
{
    if (node->kind == NODE_INTEGER || (node->kind == NODE_PARAMETER && node->numeric))
        return node->number;
    if (node->kind == NODE_UNARY || node->kind == NODE_BINARY) {
        uint64_t a = fold(parser, node->a), b = node->b ? fold(parser, node->b) : 0, value;
        if (apply(node->operation, a, b, &value))
            return value;
    }
    parser_refuse(parser, node->span, "expected a constant: integers, and arithmetic on them");
    return 0;
}

uint64_t parse_constant(struct parser *parser)
{
    return fold(parser, parse_expression(parser));
}

static void parse_define(struct parser *parser)
{
    struct token name = expect_kind(parser, TOKEN_NAME, "a name");
    if (looking_at(parser, "(") && parser->token.span.offset == parser->previous_end)
        parser_refuse(parser, name.span, "a #define with parameters is not supported");
    const struct node *value = NULL;
    if (parser->token.kind == TOKEN_STRING)
        value = parse_expression(parser);
    else if (parser->token.kind != TOKEN_END)
        value = make_node(parser, (struct node){.kind = NODE_INTEGER, .number = parse_constant(parser)});
    if (value && value->a)
        parser_refuse(parser, value->span, "a #define must be an integer or one string");
    define_constant(parser, name.text, value);
}

/* The end of the line, and of those that backslashes join to it. */
static uint32_t line_end(const char *text, uint32_t offset)
{
    const char *at = strchrnul(text + offset, '\n');
    while (*at && at > text + offset && at[-1] == '\\')
        at = strchrnul(at + 1, '\n');
    return (uint32_t)(at - text);
}

/* Skips the lines of a branch that is not taken. Gives the offset after the #else or #endif that ends it. */
static uint32_t skip_branch(struct parser *parser, struct span opener, uint32_t offset)
{
    const char *text = parser->source->text;
    for (unsigned nested = 0; text[offset];) {
        const char *at = text + offset + 1;
        offset = line_end(text, offset + 1);
        at += strspn(at, " \t");
        if (*at != '#')
            continue;
        at += 1 + strspn(at + 1, " \t");
        if (starts_with(at, "if")) {
            nested++;
        } else if (nested) {
            nested -= starts_with(at, "endif");
        } else if (starts_with(at, "elif")) {
            parser_refuse(parser, (struct span){parser->source, (uint32_t)(at - text), 4},
                          "#elif is not supported");
        } else if (starts_with(at, "else") || starts_with(at, "endif")) {
            parser->open_conditions -= starts_with(at, "endif");
            return offset;
        }
    }
    parser_refuse(parser, opener, "this has no #endif");
    return offset;
}

/* Acts on the directive that `word` names. False if the lines after it are to be skipped. */
static bool obey(struct parser *parser, struct token word)
{
    if (is_one_of(word.text, "ifdef ifndef")) {
        parser->open_conditions++;
        return is_defined(parser, expect_kind(parser, TOKEN_NAME, "a name").text) == same(word.text, "ifdef");
    }
    if (is_one_of(word.text, "else endif")) {
        if (!parser->open_conditions)
            parser_refuse(parser, word.span, "this #%s follows no #ifdef", word.text);
        parser->open_conditions -= same(word.text, "endif");
        return same(word.text, "endif");
    }
    parse_define(parser);
    return true;
}

void parse_directive(struct parser *parser)
{
    const char *text = parser->source->text;
    uint32_t whole = parser->limit, end = line_end(text, parser->token.span.offset);
    parser->limit = end;
    struct span hash = parser_take(parser).span;
    struct token word = parser->token;
    if (looking_at_word(parser, "define ifdef ifndef else endif")) {
        bool taken = obey(parser, parser_take(parser));
        if (parser->token.kind != TOKEN_END)
            refuse_token(parser, "the end of the line");
        end = MAX(end, parser->token.span.offset); /* a comment may run on */
        if (!taken && !parser->failed)
            end = skip_branch(parser, word.span, end);
    } else if (looking_at_word(parser, "if elif undef pragma error warning")) {
        parser_refuse(parser, word.span, "#%s is not supported", word.text);
    } else if (!looking_at(parser, "include")) {
        parser_refuse(parser, hash, "unknown directive; comments start with //");
    }
    parser->limit = whole;
    parser_seek(parser, end);
}
