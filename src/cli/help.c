#include "cli/option_table.h"
#include "cli/programs.h"

enum {
    HELP_COLUMN = 28
};

void help_write_overview(struct text *out, const struct program *program)
{
    text_format(out, "%s\n\nUsage: %s\n\nCommands:\n", program->summary, program->usage);
    for (size_t i = 0; i < program->count; i++)
        if (program->commands[i].question)
            text_format(out, "  %-8s %s\n", program->commands[i].name, program->commands[i].question);
    text_format(
        out, "\nExamples:\n%s\n`%s COMMAND --help` describes a command, and --version gives the version.\n",
        program->examples, program->name);
}

const char *help_on_targets(const struct command *command)
{
    if (command->bit & FOR_PODS)
        return "PODS is a pod's name, deploy/NAME or another KIND/NAME, or --selector LABELS.";
    return command->bit & FOR_TARGETED ? "TARGET is " TARGETS "." : NULL;
}

void help_write_command(struct text *out, const struct command *command)
{
    text_format(out, "Usage: %s\n\n%s\n", command->usage, command->description);
    if (help_on_targets(command))
        text_format(out, "\n%s\n", help_on_targets(command));
    text_add(out, "\nOptions:\n");
    for (const struct option *option = NULL; (option = option_next(command, option));) {
        const size_t start = out->length;
        const char letter = option_letter(command, option);
        if (letter)
            text_format(out, "  -%c, ", letter);
        text_format(out, "%s%s %s", letter ? "" : "      ", option->name,
                    option->argument ? option->argument : "");
        text_format(out, "%*s %s\n", HELP_COLUMN - (int)MIN(out->length - start, HELP_COLUMN), "",
                    option->help);
    }
    text_format(out, "\nExamples:\n%s", command->examples);
}
