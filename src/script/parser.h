/* What the parts of the parser share; script/parse.h is its public face.
 *
 * The first error sticks: after it every token is TOKEN_END, so loops end by themselves, and functions still
 * give nodes, which are thrown away. Only the entry points need to check for failure. */
#pragma once

#include "base/match.h"
#include "base/table.h"
#include "script/parse.h"

enum token_kind {
    TOKEN_END,
    TOKEN_SYMBOL,
    TOKEN_NAME,
    TOKEN_INTEGER,
    TOKEN_STRING,
    TOKEN_VARIABLE,
    TOKEN_MAP,
    TOKEN_PARAMETER,
};

struct token {
    enum token_kind kind;
    struct span span;
    const char *text; /* never NULL */
    uint64_t number;  /* an integer's value, a string's length or a parameter's position */
};

struct parser {
    struct arena *arena;
    const struct script_input *input;
    const struct source *source;
    struct error *error;
    bool failed;
    struct token token;    /* the next one to be taken */
    uint32_t previous_end; /* of the last one taken */
    uint32_t limit;        /* no token starts here or later: the end of the text, or of a directive */
    unsigned depth;
    struct table constants; /* #defines and enumerators, by name */
    const struct struct_definition *structs;
    unsigned struct_count;
    unsigned open_conditions; /* #ifdefs that await their #endif */
};

/* lexer.c */

PRINTF_LIKE(3) void parser_refuse(struct parser *parser, struct span span, const char *format, ...);
/* Says that `wanted` should be where the present token is. */
void refuse_token(struct parser *parser, const char *wanted);
/* The first offset from `offset` on that is neither space nor comment. */
uint32_t skip_blank(struct parser *parser, uint32_t offset);
/* Makes the first token from `offset` on the present one. */
void parser_seek(struct parser *parser, uint32_t offset);
/* Gives the present token, and moves on. */
struct token parser_take(struct parser *parser);
/* The token after the present one. */
struct token parser_peek(struct parser *parser);
/* `spelling` is a symbol or a keyword. */
bool token_is(struct token token, const char *spelling);
bool looking_at(const struct parser *parser, const char *spelling);
/* Whether the present token is a name among the space-separated `words`. */
bool looking_at_word(const struct parser *parser, const char *words);
bool take_if(struct parser *parser, const char *spelling);
void parser_expect(struct parser *parser, const char *spelling);
struct token expect_kind(struct parser *parser, enum token_kind kind, const char *wanted);
/* From `start` to the end of the last token taken. */
struct span span_since(const struct parser *parser, struct span start);

/* literal.c */

/* Each reads the literal at the token's offset, and sets the rest of the token. */
void lex_number(struct parser *parser, struct token *token);
void lex_quoted(struct parser *parser, struct token *token);
/* Reads all of `text` as an integer with an optional minus sign. */
bool integer_from_text(const char *text, uint64_t *out);
/* Nanoseconds in a unit such as "ms", or 0. */
uint64_t time_unit(const char *name);

/* expression.c */

struct node_list {
    struct node *first, *last;
};

void node_list_append(struct node_list *list, struct node *node);
/* A copy of `model`, whose children come from here too. Refuses a tree that grows too high. */
struct node *make_node(struct parser *parser, struct node model);
/* Bounds recursion. If it gives true, lower `depth` again on the way out. */
bool parser_descend(struct parser *parser);
/* The operation of a token such as "+=". */
bool compound_operation(struct token token, enum operation *out);
void require_assignable(struct parser *parser, const struct node *node);
struct node *parse_expression(struct parser *parser);

/* statement.c */

/* Statements in braces. NULL if there are none. */
struct node *parse_block(struct parser *parser);

/* probe.c */

struct probe_spec *parse_probe_spec(struct parser *parser);

/* declaration.c */

/* At an opening parenthesis: whether a type fills it. `certain` is false for a lone name that may be a value.
 */
bool type_in_parentheses(struct parser *parser, bool *certain);
struct node *parse_type(struct parser *parser);
/* A struct, union or enum between probes. */
void parse_declaration(struct parser *parser);

/* directive.c */

/* At a `#`. */
void parse_directive(struct parser *parser);
/* `value` is a NODE_INTEGER or a NODE_STRING, or NULL for a name that is only defined. */
void define_constant(struct parser *parser, const char *name, const struct node *value);
const struct node *constant_value(const struct parser *parser, const char *name);
/* Reads an expression that must be an integer known now. */
uint64_t parse_constant(struct parser *parser);
