/* Statements and blocks. */
#include "script/parser.h"

static struct node *parse_if(struct parser *parser)
{
    struct node node = {.kind = NODE_IF, .span = parser_take(parser).span};
    if (looking_at(parser, "comptime"))
        parser_refuse(parser, parser->token.span, "comptime is not supported; use a plain if");
    node.a = parse_expression(parser);
    node.b = parse_block(parser);
    if (take_if(parser, "else")) {
        if (!looking_at(parser, "if")) {
            node.c = parse_block(parser);
        } else if (parser_descend(parser)) {
            node.c = parse_if(parser);
            parser->depth--;
        }
    }
    return make_node(parser, node);
}

static struct node *parse_loop(struct parser *parser, enum node_kind kind)
{
    struct node node = {.kind = kind, .span = parser_take(parser).span};
    node.a = parse_expression(parser);
    node.b = parse_block(parser);
    return make_node(parser, node);
}

static struct node *parse_for(struct parser *parser)
{
    struct node node = {.kind = NODE_FOR, .span = parser_take(parser).span};
    bool parenthesized = take_if(parser, "(");
    node.text = expect_kind(parser, TOKEN_VARIABLE, "a variable, as in for ($i : 0..10)").text;
    if (!take_if(parser, ":"))
        refuse_token(parser, "':', as in for ($i : 0..10)");
    node.a = parse_expression(parser);
    if (node.a->kind == NODE_MAP && !looking_at(parser, ".."))
        parser_refuse(parser, node.a->span,
                      "a for loop over a map is not supported; print() shows a whole map");
    parser_expect(parser, "..");
    node.c = parse_expression(parser);
    if (parenthesized)
        parser_expect(parser, ")");
    node.b = parse_block(parser);
    return make_node(parser, node);
}

/* A declaration is an assignment, cast to the declared type. NULL for one with neither type nor value. */
static struct node *parse_let(struct parser *parser)
{
    struct span start = parser_take(parser).span;
    struct token name = expect_kind(parser, TOKEN_VARIABLE, "a variable");
    const struct node *type = take_if(parser, ":") ? parse_type(parser) : NULL;
    if (type && same(type->text, "string"))
        type = NULL;
    struct node *value;
    if (take_if(parser, "="))
        value = parse_expression(parser);
    else if (type)
        value = make_node(parser, (struct node){.kind = NODE_INTEGER, .span = name.span});
    else
        return NULL;
    if (type)
        value =
            make_node(parser, (struct node){.kind = NODE_CAST, .span = value->span, .a = value, .b = type});
    struct node *variable =
        make_node(parser, (struct node){.kind = NODE_VARIABLE, .span = name.span, .text = name.text});
    return make_node(
        parser,
        (struct node){.kind = NODE_ASSIGN, .span = span_since(parser, start), .a = variable, .b = value});
}

static struct node *parse_assignment_or_expression(struct parser *parser)
{
    struct span start = parser->token.span;
    struct node *left = parse_expression(parser);
    enum operation operation = OP_ADD;
    bool compound = compound_operation(parser->token, &operation);
    if (!compound && !looking_at(parser, "="))
        return left;
    require_assignable(parser, left);
    parser_take(parser);
    struct node *value = parse_expression(parser);
    struct span span = span_since(parser, start);
    if (compound)
        value = make_node(
            parser,
            (struct node){.kind = NODE_BINARY, .operation = operation, .span = span, .a = left, .b = value});
    return make_node(parser, (struct node){.kind = NODE_ASSIGN, .span = span, .a = left, .b = value});
}

static struct node *parse_jump(struct parser *parser, enum node_kind kind)
{
    struct span span = parser_take(parser).span;
    if (kind == NODE_RETURN && parser->token.kind != TOKEN_END && !looking_at(parser, ";") &&
        !looking_at(parser, "}"))
        parser_refuse(parser, parser->token.span, "returning a value is not supported");
    return make_node(parser, (struct node){.kind = kind, .span = span});
}

/* One that needs a semicolon, unless it is last. May be NULL. */
static struct node *parse_simple_statement(struct parser *parser)
{
    if (looking_at(parser, "let"))
        return parse_let(parser);
    if (looking_at(parser, "break"))
        return parse_jump(parser, NODE_BREAK);
    if (looking_at(parser, "continue"))
        return parse_jump(parser, NODE_CONTINUE);
    if (looking_at(parser, "return"))
        return parse_jump(parser, NODE_RETURN);
    if (looking_at(parser, "else"))
        parser_refuse(parser, parser->token.span, "this else follows no if");
    return parse_assignment_or_expression(parser);
}

static struct node *parse_statement(struct parser *parser)
{
    if (looking_at(parser, "if"))
        return parse_if(parser);
    if (looking_at(parser, "while"))
        return parse_loop(parser, NODE_WHILE);
    if (looking_at(parser, "unroll"))
        return parse_loop(parser, NODE_UNROLL);
    if (looking_at(parser, "for"))
        return parse_for(parser);
    struct node *statement = parse_simple_statement(parser);
    if (!looking_at(parser, ";") && !looking_at(parser, "}"))
        refuse_token(parser, "';' or '}'");
    return statement;
}

struct node *parse_block(struct parser *parser)
{
    struct span opener = parser->token.span;
    parser_expect(parser, "{");
    if (!parser_descend(parser))
        return NULL;
    struct node_list list = {0};
    while (parser->token.kind != TOKEN_END && !looking_at(parser, "}")) {
        struct node *statement = take_if(parser, ";") ? NULL : parse_statement(parser);
        if (statement)
            node_list_append(&list, statement);
    }
    if (!take_if(parser, "}"))
        parser_refuse(parser, opener, "this '{' is never closed");
    parser->depth--;
    return list.first;
}
