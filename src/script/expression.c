/* Expressions, by precedence climbing. */
#include "script/parser.h"

#include "base/memory.h"

#include <ctype.h>

struct measured_node {
    struct node node;
    unsigned height;
};

struct binary_operator {
    const char *spelling;
    enum operation operation;
    unsigned precedence;
};

static const struct binary_operator BINARY_OPERATORS[] = {
    {"||", OP_OR, 1},
    {"&&", OP_AND, 2},
    {"|", OP_BIT_OR, 3},
    {"^", OP_BIT_XOR, 4},
    {"&", OP_BIT_AND, 5},
    {"==", OP_EQUAL, 6},
    {"!=", OP_UNEQUAL, 6},
    {"<", OP_LESS, 7},
    {"<=", OP_LESS_OR_EQUAL, 7},
    {">", OP_GREATER, 7},
    {">=", OP_GREATER_OR_EQUAL, 7},
    {"<<", OP_SHIFT_LEFT, 8},
    {">>", OP_SHIFT_RIGHT, 8},
    {"+", OP_ADD, 9},
    {"-", OP_SUBTRACT, 9},
    {"*", OP_MULTIPLY, 10},
    {"/", OP_DIVIDE, 10},
    {"%", OP_REMAINDER, 10},
};

static struct node *parse_unary(struct parser *parser);

void node_list_append(struct node_list *list, struct node *node)
{
    if (list->last)
        list->last->next = node;
    else
        list->first = node;
    list->last = node;
}

static unsigned list_height(const struct node *node)
{
    unsigned height = 0;
    for (; node; node = node->next)
        height = MAX(height, ((const struct measured_node *)node)->height);
    return height;
}

static void refuse_nesting(struct parser *parser, struct span span)
{
    parser_refuse(parser, span, "nested or chained more than %d deep; split it up with variables",
                  SCRIPT_NESTING_LIMIT);
}

struct node *make_node(struct parser *parser, struct node model)
{
    struct measured_node *made = arena_new(parser->arena, struct measured_node);
    unsigned a = list_height(model.a), b = list_height(model.b), c = list_height(model.c);
    *made = (struct measured_node){model, 1 + MAX(a, MAX(b, c))};
    if (made->height > SCRIPT_NESTING_LIMIT)
        refuse_nesting(parser, model.span);
    return &made->node;
}

bool parser_descend(struct parser *parser)
{
    if (parser->depth >= SCRIPT_NESTING_LIMIT)
        refuse_nesting(parser, parser->token.span);
    parser->depth += !parser->failed;
    return !parser->failed;
}

/* What stands in for an expression after an error. */
static struct node *placeholder(struct parser *parser)
{
    return make_node(parser, (struct node){.kind = NODE_INTEGER, .span = parser->token.span});
}

bool compound_operation(struct token token, enum operation *out)
{
    if (token.kind != TOKEN_SYMBOL || !is_one_of(token.text, "+= -= *= /= %= &= |= ^= <<= >>="))
        return false;
    for (size_t i = 0; i < COUNT_OF(BINARY_OPERATORS); i++) {
        const char *spelling = BINARY_OPERATORS[i].spelling;
        if (starts_with(token.text, spelling) && same(token.text + strlen(spelling), "="))
            *out = BINARY_OPERATORS[i].operation;
    }
    return true;
}

void require_assignable(struct parser *parser, const struct node *node)
{
    if (node->kind != NODE_VARIABLE && node->kind != NODE_MAP)
        parser_refuse(parser, node->span, "only a $variable or a @map can be changed");
}

/* One or more expressions, and then `closer`. */
static struct node *parse_list(struct parser *parser, const char *closer)
{
    struct node_list list = {0};
    do
        node_list_append(&list, parse_expression(parser));
    while (take_if(parser, ",") && !looking_at(parser, closer));
    parser_expect(parser, closer);
    return list.first;
}

static struct node *parse_call(struct parser *parser, struct token name)
{
    struct node call = {.kind = NODE_CALL, .text = name.text};
    bool certain = false;
    bool takes_type = same(name.text, "offsetof") ||
                      (same(name.text, "sizeof") && type_in_parentheses(parser, &certain) && certain);
    parser_take(parser);
    if (takes_type && (certain || looking_at_word(parser, "struct union"))) {
        struct node *type = parse_type(parser);
        if (take_if(parser, ","))
            type->next = parse_list(parser, ")");
        else
            parser_expect(parser, ")");
        call.a = type;
    } else if (!take_if(parser, ")")) {
        call.a = parse_list(parser, ")");
    }
    call.span = span_since(parser, name.span);
    return make_node(parser, call);
}

static struct node *parse_name(struct parser *parser)
{
    struct token name = parser_take(parser);
    if (looking_at(parser, "("))
        return parse_call(parser, name);
    struct node node = {.kind = NODE_NAME, .text = name.text};
    const struct node *constant = constant_value(parser, name.text);
    if (constant)
        node = *constant;
    else if (is_one_of(name.text, "true false"))
        node = (struct node){.kind = NODE_INTEGER, .number = same(name.text, "true")};
    node.span = name.span;
    return make_node(parser, node);
}

static struct node *parse_parameter(struct parser *parser)
{
    struct token token = parser_take(parser);
    struct node node = {.kind = NODE_PARAMETER, .span = token.span, .text = "", .numeric = true};
    if (token.number <= parser->input->parameter_count) {
        const char *given = parser->input->parameters[token.number - 1];
        node.text = arena_string(parser->arena, given, strlen(given));
        node.numeric = integer_from_text(given, &node.number);
    }
    return make_node(parser, node);
}

static struct node *parse_map(struct parser *parser)
{
    struct token name = parser_take(parser);
    const struct node *keys = take_if(parser, "[") ? parse_list(parser, "]") : NULL;
    if (keys && keys->kind == NODE_TUPLE && !keys->next)
        keys = keys->a;
    return make_node(
        parser,
        (struct node){.kind = NODE_MAP, .span = span_since(parser, name.span), .text = name.text, .a = keys});
}

static struct node *parse_parentheses(struct parser *parser)
{
    struct span start = parser_take(parser).span;
    struct node *first = parse_list(parser, ")");
    if (!first->next)
        return first;
    return make_node(parser,
                     (struct node){.kind = NODE_TUPLE, .span = span_since(parser, start), .a = first});
}

static struct node *parse_leaf(struct parser *parser, enum node_kind kind)
{
    struct token token = parser_take(parser);
    return make_node(
        parser, (struct node){.kind = kind, .span = token.span, .text = token.text, .number = token.number});
}

static struct node *parse_primary(struct parser *parser)
{
    switch (parser->token.kind) {
    case TOKEN_INTEGER:
        return parse_leaf(parser, NODE_INTEGER);
    case TOKEN_STRING:
        return parse_leaf(parser, NODE_STRING);
    case TOKEN_VARIABLE:
        return parse_leaf(parser, NODE_VARIABLE);
    case TOKEN_PARAMETER:
        return parse_parameter(parser);
    case TOKEN_MAP:
        return parse_map(parser);
    case TOKEN_NAME:
        return parse_name(parser);
    default:
        break;
    }
    if (looking_at(parser, "("))
        return parse_parentheses(parser);
    if (looking_at(parser, "&"))
        parser_refuse(parser, parser->token.span, "taking an address with & is not supported");
    else if (looking_at(parser, "#"))
        parser_refuse(parser, parser->token.span,
                      "directives belong between probes, and comments start with //");
    else
        refuse_token(parser, "an expression");
    return placeholder(parser);
}

static struct node *make_step(struct parser *parser, struct token sign, struct node *operand, bool postfix)
{
    require_assignable(parser, operand);
    return make_node(parser, (struct node){.kind = NODE_STEP,
                                           .operation = token_is(sign, "++") ? OP_ADD : OP_SUBTRACT,
                                           .postfix = postfix,
                                           .span = span_since(parser, postfix ? operand->span : sign.span),
                                           .a = operand});
}

static struct node *parse_postfix(struct parser *parser)
{
    struct span start = parser->token.span;
    struct node *node = parse_primary(parser);
    for (;;) {
        if (take_if(parser, ".") || take_if(parser, "->")) {
            bool numbered = parser->token.kind == TOKEN_INTEGER &&
                            isdigit((unsigned char)parser->source->text[parser->token.span.offset]);
            struct token name =
                numbered ? parser_take(parser) : expect_kind(parser, TOKEN_NAME, "a field's name");
            node = make_node(
                parser, (struct node){.kind = NODE_FIELD, .span = name.span, .text = name.text, .a = node});
        } else if (take_if(parser, "[")) {
            struct node *index = parse_expression(parser);
            parser_expect(parser, "]");
            node = make_node(
                parser,
                (struct node){.kind = NODE_INDEX, .span = span_since(parser, start), .a = node, .b = index});
        } else if (looking_at(parser, "++") || looking_at(parser, "--")) {
            node = make_step(parser, parser_take(parser), node, true);
        } else {
            return node;
        }
    }
}

/* `(name) x` is a cast if x cannot continue an expression; `(name) - 1` is a subtraction. */
static bool looking_at_cast(struct parser *parser)
{
    bool certain;
    if (!looking_at(parser, "(") || !type_in_parentheses(parser, &certain))
        return false;
    if (certain)
        return true;
    struct parser ahead = *parser;
    for (int i = 0; i < 3; i++)
        parser_take(&ahead);
    if (ahead.token.kind != TOKEN_SYMBOL)
        return ahead.token.kind != TOKEN_END;
    return is_one_of(ahead.token.text, "( ~ !");
}

static struct node *parse_prefixed(struct parser *parser)
{
    static const char SIGNS[] = "-!~*";
    static const enum operation OPERATIONS[] = {OP_NEGATE, OP_NOT, OP_COMPLEMENT, OP_DEREFERENCE};
    struct token first = parser->token;
    struct node node = {.kind = NODE_UNARY};
    if (take_if(parser, "++") || take_if(parser, "--"))
        return make_step(parser, first, parse_unary(parser), false);
    if (take_if(parser, "+"))
        return parse_unary(parser);
    if (looking_at_cast(parser)) {
        parser_take(parser);
        node = (struct node){.kind = NODE_CAST, .b = parse_type(parser)};
        parser_expect(parser, ")");
    } else if (first.kind == TOKEN_SYMBOL && is_one_of(first.text, "- ! ~ *")) {
        parser_take(parser);
        node.operation = OPERATIONS[strcspn(SIGNS, first.text)];
    } else {
        return parse_postfix(parser);
    }
    node.a = parse_unary(parser);
    node.span = span_since(parser, first.span);
    return make_node(parser, node);
}

static struct node *parse_unary(struct parser *parser)
{
    if (!parser_descend(parser))
        return placeholder(parser);
    struct node *node = parse_prefixed(parser);
    parser->depth--;
    return node;
}

static const struct binary_operator *present_operator(struct parser *parser)
{
    /* No operand starts with a brace, so this slash closes a predicate. */
    if (looking_at(parser, "/") && token_is(parser_peek(parser), "{"))
        return NULL;
    for (size_t i = 0; i < COUNT_OF(BINARY_OPERATORS); i++)
        if (looking_at(parser, BINARY_OPERATORS[i].spelling))
            return &BINARY_OPERATORS[i];
    return NULL;
}

static struct node *parse_binary(struct parser *parser, unsigned precedence)
{
    struct span start = parser->token.span;
    struct node *left = parse_unary(parser);
    for (const struct binary_operator *sign;
         (sign = present_operator(parser)) && sign->precedence >= precedence;) {
        parser_take(parser);
        struct node *right = parse_binary(parser, sign->precedence + 1);
        left = make_node(parser, (struct node){.kind = NODE_BINARY,
                                               .operation = sign->operation,
                                               .span = span_since(parser, start),
                                               .a = left,
                                               .b = right});
    }
    return left;
}

struct node *parse_expression(struct parser *parser)
{
    struct span start = parser->token.span;
    struct node *condition = parse_binary(parser, 1);
    if (!take_if(parser, "?") || !parser_descend(parser))
        return condition;
    struct node node = {.kind = NODE_TERNARY, .a = condition, .b = parse_expression(parser)};
    parser_expect(parser, ":");
    node.c = parse_expression(parser);
    node.span = span_since(parser, start);
    parser->depth--;
    return make_node(parser, node);
}
