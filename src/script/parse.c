/* The top level of a script, and the parser's entry points. */
#include "script/parser.h"

#include <strings.h>

/* Copies the text without its byte order mark and carriage returns, and reads the first token. */
static void start(struct parser *parser, struct arena *arena, const struct script_input *input,
                  struct error *error)
{
    struct source *source = arena_new(arena, struct source);
    *source = (struct source){arena_string(arena, input->name, strlen(input->name)), ""};
    *parser = (struct parser){.arena = arena, .input = input, .source = source, .error = error};
    parser->token = (struct token){.span.source = source, .text = ""};
    if (input->size > SCRIPT_SIZE_LIMIT) {
        error_set(error, "%s is larger than the limit of %d KiB", input->name, SCRIPT_SIZE_LIMIT / 1024);
        parser->failed = true;
        return;
    }
    char *text = arena_allocate(arena, input->size + 1);
    source->text = text;
    for (size_t i = input->size >= 3 && !memcmp(input->text, "\xef\xbb\xbf", 3) ? 3 : 0; i < input->size;
         i++) {
        char byte = input->text[i];
        if (!byte) {
            parser_refuse(parser, (struct span){source, parser->limit, 1},
                          "unexpected NUL byte; save the script as UTF-8");
            return;
        }
        if (byte != '\r' || i + 1 == input->size || input->text[i + 1] != '\n')
            text[parser->limit++] = byte == '\r' ? '\n' : byte;
    }
    parser_seek(parser, starts_with(text, "#!") ? (uint32_t)strcspn(text, "\n") : 0);
}

static bool finish(struct parser *parser, const char *wanted)
{
    if (parser->token.kind != TOKEN_END)
        refuse_token(parser, wanted);
    table_free(&parser->constants);
    return !parser->failed;
}

static void parse_config(struct parser *parser, struct script *script)
{
    parser_expect(parser, "=");
    parser_expect(parser, "{");
    while (parser->token.kind != TOKEN_END && !looking_at(parser, "}")) {
        struct token key = expect_kind(parser, TOKEN_NAME, "a setting's name");
        const char *name = key.text + (strncasecmp(key.text, "bpftrace_", 9) ? 0 : 9);
        if (strcasecmp(name, "max_strlen") != 0 && strcasecmp(name, "strlen") != 0)
            parser_refuse(parser, key.span, "the setting '%s' is not supported; the only one is max_strlen",
                          key.text);
        parser_expect(parser, "=");
        struct token value = expect_kind(parser, TOKEN_INTEGER, "a number");
        if (!value.number)
            parser_refuse(parser, value.span, "max_strlen must be at least 1");
        script->string_size = value.number;
        if (!looking_at(parser, "}"))
            parser_expect(parser, ";");
    }
    parser_expect(parser, "}");
}

static struct clause *parse_clause(struct parser *parser)
{
    struct clause *clause = arena_new(parser->arena, struct clause);
    const struct probe_spec **tail = &clause->probes;
    do {
        struct probe_spec *probe = parse_probe_spec(parser);
        *tail = probe;
        tail = &probe->next;
    } while (take_if(parser, ",") && !looking_at(parser, "{") && !looking_at(parser, "/"));
    if (take_if(parser, "/")) {
        clause->predicate = parse_expression(parser);
        if (!take_if(parser, "/"))
            refuse_token(parser, "'/' to end the predicate");
    }
    clause->statements = parse_block(parser);
    return clause;
}

bool script_parse(struct arena *arena, const struct script_input *input, struct script *out,
                  struct error *error)
{
    struct parser parser;
    start(&parser, arena, input, error);
    *out = (struct script){0};
    const struct clause **tail = &out->clauses;
    while (parser.token.kind != TOKEN_END) {
        if (looking_at(&parser, "#")) {
            parse_directive(&parser);
        } else if (looking_at_word(&parser, "struct union enum")) {
            parse_declaration(&parser);
        } else if (take_if(&parser, "config")) {
            parse_config(&parser, out);
        } else if (looking_at_word(&parser, "fn macro import typedef")) {
            parser_refuse(&parser, parser.token.span, "'%s' is not supported", parser.token.text);
        } else if (looking_at(&parser, "let")) {
            parser_refuse(&parser, parser.token.span,
                          "map declarations are not supported; a map exists once it is used");
        } else if (!take_if(&parser, ";")) {
            struct clause *clause = parse_clause(&parser);
            *tail = clause;
            tail = &clause->next;
        }
    }
    if (parser.open_conditions)
        refuse_token(&parser, "#endif");
    if (!out->clauses)
        refuse_token(&parser, "a probe, such as uprobe:main.f or BEGIN");
    out->structs = parser.structs;
    return finish(&parser, "a probe");
}

const struct node *script_parse_expression(struct arena *arena, const char *name, const char *text,
                                           struct error *error)
{
    struct script_input input = {.name = name, .text = text, .size = strlen(text)};
    struct parser parser;
    start(&parser, arena, &input, error);
    const struct node *node = parse_expression(&parser);
    if (looking_at(&parser, "="))
        parser_refuse(&parser, parser.token.span, "nothing can be assigned here; write == to compare");
    return finish(&parser, "an operator or the end") ? node : NULL;
}

const struct probe_spec *script_parse_probe(struct arena *arena, const char *text, struct error *error)
{
    struct script_input input = {.name = "probe", .text = text, .size = strlen(text)};
    struct parser parser;
    start(&parser, arena, &input, error);
    const struct probe_spec *probe = parse_probe_spec(&parser);
    return finish(&parser, "the end of the probe") ? probe : NULL;
}
