#include "describe.h"

#include <ctype.h>

/* So that it prints as it is, and can be copied into a shell. */
static void add_escaped(struct text *out, const char *text, size_t length)
{
    static const char *const escapes[128] = {
        ['-'] = "\\-",   ['\\'] = "\\e",  ['\''] = "\\(aq", ['`'] = "\\(ga",
        ['"'] = "\\(dq", ['~'] = "\\(ti", ['^'] = "\\(ha"};
    for (size_t i = 0; i < length; i++) {
        const uint8_t character = (uint8_t)text[i];
        if (character == '.' && out->bytes[out->length - 1] == '\n')
            text_add(out, "\\&");
        if (character < COUNT_OF(escapes) && escapes[character])
            text_add(out, escapes[character]);
        else
            text_char(out, text[i]);
    }
}

static void add_line(struct text *out, const char *text)
{
    add_escaped(out, text, strlen(text));
    text_char(out, '\n');
}

static const char *after_line(const char *line)
{
    const char *end = strchrnul(line, '\n');
    return end + (*end != '\0');
}

/* Each line on its own; one that is too long goes on indented. */
static void write_lines(struct text *out, const char *text)
{
    text_add(out, ".PD 0\n");
    for (const char *line = text; *line; line = after_line(line)) {
        line += strspn(line, " ");
        text_add(out, ".HP 4\n");
        add_escaped(out, line, strcspn(line, "\n"));
        text_char(out, '\n');
    }
    text_add(out, ".PD\n");
}

/* Paragraphs, in which an indented line is a term, two spaces, and its meaning. */
static void write_prose(struct text *out, const char *text)
{
    for (const char *line = text; *line; line = after_line(line)) {
        const char *start = line + strspn(line, " "), *end = strchrnul(line, '\n');
        const char *gap = start > line ? memmem(start, (size_t)(end - start), "  ", 2) : NULL;
        if (gap) {
            text_add(out, ".TP\n.B ");
            add_escaped(out, start, (size_t)(gap - start));
            text_char(out, '\n');
            start = gap + strspn(gap, " ");
        }
        add_escaped(out, start, (size_t)(end - start));
        text_add(out, start < end ? "\n" : end[1] == ' ' ? "" : ".PP\n");
    }
}

static void write_heading(struct text *out, const char *page, const char *purpose, const char *usage)
{
    text_add(out, ".TH ");
    for (const char *letter = page; *letter; letter++)
        text_char(out, (char)toupper((uint8_t)*letter));
    text_format(out, " 1 \"\" \"glim " GLIM_VERSION "\" \"glim manual\"\n.nh\n.ad l\n.SH NAME\n%s \\- ",
                page);
    add_line(out, purpose);
    text_add(out, ".SH SYNOPSIS\n");
    write_lines(out, usage);
    text_add(out, ".SH DESCRIPTION\n");
}

static void write_option(struct text *out, const struct command *command, const struct option *option)
{
    text_add(out, ".TP\n");
    if (option_letter(command, option))
        text_format(out, "\\fB\\-%c\\fR, ", option->letter);
    text_add(out, "\\fB");
    add_escaped(out, option->name, strlen(option->name));
    if (option->argument) {
        text_add(out, " \\fI");
        add_escaped(out, option->argument, strlen(option->argument));
    }
    text_add(out, "\\fR\n");
    add_line(out, option->help);
}

static void write_description(struct text *out, const struct command *command)
{
    write_prose(out, command->description);
    if (help_on_targets(command)) {
        text_add(out, ".PP\n");
        add_line(out, help_on_targets(command));
    }
}

void man_write_command(struct text *out, const struct command *command)
{
    CLEANUP(text_free) struct text page = {0};
    text_format(&page, "glim-%s", command->name);
    write_heading(out, text_string(&page), command->question, command->usage);
    write_description(out, command);
    text_add(out, ".SH OPTIONS\n");
    each_option (option, command)
        write_option(out, command, option);
    text_add(out, ".SH EXAMPLES\n");
    write_lines(out, command->examples);
    text_add(out, ".SH SEE ALSO\n.BR glim (1)\n");
}

#define WHERE_DOCS_ARE \
    ".PP\nThe full manual is in\n.I share/doc/glim/docs\nunder the prefix that glim is installed in.\n"

void man_write_glim(struct text *out, const struct program *glim)
{
    write_heading(out, glim->file, "debug Go, C, C++ and Rust programs while they run", glim->usage);
    write_prose(out, glim->summary);
    text_add(out,
             ".PP\nMost commands need root. Results go to standard output, and status to standard error.\n"
             ".SH COMMANDS\n");
    each_command (command, glim) {
        text_format(out, ".TP\n.BR glim\\-%s (1)\n", command->name);
        add_line(out, command->question);
    }
    text_add(out, ".SH OPTIONS\n"
                  ".TP\n.BR \\-h \", \" \\-\\-help\nlist the commands; after a command, describe it\n"
                  ".TP\n.BR \\-V \", \" \\-\\-version\nshow the version\n"
                  ".SH EXIT STATUS\n"
                  "0; 1 for a failure; 2 for wrong usage; or that of the command that glim launched.\n"
                  ".SH ENVIRONMENT\n"
                  ".TP\n.B DEBUGINFOD_URLS\nservers to ask for debug data\n"
                  ".TP\n.B GLIM_RUN_DIR\nwhere flight recorders are listed (default /run/glim)\n"
                  ".TP\n.B GLIM_WEB_TOKEN\na fixed token for \\-\\-web\n"
                  ".TP\n.B NO_COLOR\nturns colour off\n"
                  ".SH EXAMPLES\n");
    write_lines(out, glim->examples);
    text_add(out,
             ".SH SEE ALSO\n.BR kubectl\\-glim (1),\n.BR bpftrace (8),\n.BR strace (1)\n" WHERE_DOCS_ARE);
}

void man_write_plugin(struct text *out, const struct program *plugin)
{
    write_heading(out, plugin->file, "debug the pods of a Kubernetes cluster while they run", plugin->usage);
    write_prose(out, plugin->summary);
    text_add(out, ".SH OPTIONS\nThese can stand before the command. After it, write their long names.\n");
    each_option (option, LEADING_FLAGS)
        write_option(out, LEADING_FLAGS, option);
    text_add(out, ".SH COMMANDS\n");
    each_command (command, plugin) {
        text_format(out, ".SS %s\n", command->name);
        write_lines(out, command->usage);
        text_add(out, ".PP\n");
        write_description(out, command);
        each_option (option, command)
            if (!(option->commands & LEADING_FLAGS->bit))
                write_option(out, command, option);
        text_add(out, ".PP\nExamples:\n.RS\n");
        write_lines(out, command->examples);
        text_add(out, ".RE\n");
    }
    text_add(out, ".SH EXAMPLES\n");
    write_lines(out, plugin->examples);
    text_add(out, ".SH SEE ALSO\n.BR glim (1),\n.BR kubectl (1)\n" WHERE_DOCS_ARE);
}
