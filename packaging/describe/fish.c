#include "describe.h"

static void write_values(struct text *out, const struct values *values)
{
    static const char *const flags[OFFER_CONTEXTS + 1] = {
        [OFFER_FILES] = "-rF",
        [OFFER_FOLDERS] = "-xa '(__fish_complete_directories)'",
        [OFFER_COMMANDS] = "-xa '(__fish_complete_command)'",
        [OFFER_PIDS] = "-xa '(__glim_pids)'",
        [OFFER_UNITS] = "-xa '(__glim_units)'"};
    if (values->offer == OFFER_WORDS)
        text_format(out, " -xa '%s'", values->words);
    else
        text_format(out, " %s", flags[values->offer] ? flags[values->offer] : "-x");
}

static void write_description(struct text *out, const char *text)
{
    text_add(out, " -d '");
    quoted_add(out, text, "\\");
    text_add(out, "'\n");
}

static void write_command(struct text *out, const struct command *command)
{
    text_format(out, "\ncomplete -c glim -n __glim_wants_command -a %s", command->name);
    write_description(out, command->question);
    const struct values verbs = verbs_of(command);
    if (verbs.offer)
        text_format(out,
                    "complete -c glim -n '__glim_in %s; and not __fish_seen_subcommand_from %s' -a '%s'\n",
                    command->name, verbs.words, verbs.words);
    if (operands_of(command) == OFFER_FILES)
        text_format(out, "complete -c glim -n '__glim_in %s; and __glim_at_operand' -F\n", command->name);
    each_option (option, command) {
        text_format(out, "complete -c glim -n '__glim_in %s' -l %s", command->name, option->name + 2);
        if (option_letter(command, option))
            text_format(out, " -s %c", option->letter);
        if (option->argument) {
            const struct values values = values_of_option(option);
            write_values(out, &values);
        }
        write_description(out, option->help);
    }
}

void fish_write(struct text *out, const struct program *glim)
{
    text_add(out, "# Completion for glim.\n\n"
                  "function __glim_wants_command\n"
                  "    set -l words (commandline -opc)\n"
                  "    contains -- \"$words[2..]\" '' help\n"
                  "end\n\n"
                  "function __glim_in\n"
                  "    set -l words (commandline -opc)\n"
                  "    test \"$words[2]\" = $argv[1]; and not contains -- -- $words\n"
                  "end\n\n"
                  "function __glim_at_operand\n"
                  "    not string match -q -- '-*' (commandline -ct)\n"
                  "end\n\n"
                  "function __glim_launched\n"
                  "    set -l words (commandline -opc)\n"
                  "    set -l dashes (contains -i -- -- $words); or return\n"
                  "    set -e words[1..$dashes]\n"
                  "    set -l line (string escape -- $words) (commandline -ct)\n"
                  "    complete -C \"$line\"\n"
                  "end\n\n"
                  "function __glim_pids\n"
                  "    string match -r '\\d+$' /proc/*\n"
                  "end\n\n"
                  "function __glim_units\n"
                  "    set -l units /sys/fs/cgroup/system.slice/**.service\n"
                  "    string replace -r '.*/' '' -- '' $units\n"
                  "end\n\n"
                  "complete -c glim -f -a '(__glim_launched)'\n"
                  "complete -c glim -n __glim_wants_command -l help -d 'show the commands'\n"
                  "complete -c glim -n __glim_wants_command -l version -d 'show the version'\n");
    each_command (command, glim)
        write_command(out, command);
}
