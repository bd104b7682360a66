#include "describe.h"

static const char *spelling(const struct values *values)
{
    static const char *const names[] = {[OFFER_NOTHING] = "@nothing",  [OFFER_FILES] = "@files",
                                        [OFFER_FOLDERS] = "@folders",  [OFFER_COMMANDS] = "@commands",
                                        [OFFER_PIDS] = "@pids",        [OFFER_UNITS] = "@units",
                                        [OFFER_PODS] = "@pods",        [OFFER_NAMESPACES] = "@namespaces",
                                        [OFFER_CONTEXTS] = "@contexts"};
    return values->offer == OFFER_WORDS ? values->words : names[values->offer];
}

static void write_options(struct text *out, const struct command *command)
{
    text_format(out, "    '%s') options=(\n", command->name);
    each_option (option, command) {
        const char letter = option_letter(command, option);
        const struct values values = option->argument ? values_of_option(option) : (struct values){0};
        text_format(out, "        '%s|%s|%s|", option->name, letter ? (char[]){'-', letter, '\0'} : "",
                    option->argument ? spelling(&values) : "");
        quoted_add(out, option->help, "");
        text_add(out, "'\n");
    }
    text_add(out, "    )");
}

void bash_write_table(struct text *out, const struct program *program)
{
    const bool is_plugin = starts_with(program->file, "kubectl-");
    text_format(out, "%s# Completion for %s.\n\n_glim_commands() {\n    commands=(\n",
                is_plugin ? "#!/bin/bash\n" : "", program->name);
    each_command (command, program) {
        text_format(out, "        '%s\t", command->name);
        quoted_add(out, command->question, "");
        text_add(out, "'\n");
    }
    text_add(out, "    )\n}\n\n_glim_command() {\n    options=() verbs= operands=\n    case $1 in\n");
    if (is_plugin) {
        write_options(out, LEADING_FLAGS);
        text_add(out, " ;;\n");
    } else {
        text_add(out,
                 "    '') options=('--help|-h||show the commands' '--version|-V||show the version') ;;\n");
    }
    each_command (command, program) {
        const struct values verbs = verbs_of(command);
        write_options(out, command);
        text_format(out, " verbs='%s' operands=%s ;;\n", verbs.words,
                    spelling(&(struct values){.offer = operands_of(command)}));
    }
    text_add(out, "    esac\n}\n\n");
}
