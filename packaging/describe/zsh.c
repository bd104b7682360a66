#include "describe.h"

static void write_action(struct text *out, const struct values *values)
{
    static const char *const actions[OFFER_CONTEXTS + 1] = {[OFFER_FILES] = "_files",
                                                            [OFFER_FOLDERS] = "_files -/",
                                                            [OFFER_COMMANDS] = "_command_names -e",
                                                            [OFFER_PIDS] = "_glim_pids",
                                                            [OFFER_UNITS] = "_glim_units"};
    if (values->offer == OFFER_WORDS)
        text_format(out, "(%s)", values->words);
    else
        text_add(out, actions[values->offer] ? actions[values->offer] : " ");
}

/* `joint` says how a value may be attached to the name. */
static void write_option(struct text *out, const struct option *option, const char *name, const char *joint)
{
    const bool repeats =
        option->kind == TEXTS || option->kind == PATHS || option->kind == PIDS || option->kind == TALLY;
    text_format(out, "            '%s%s%s[", repeats ? "*" : "", name, option->argument ? joint : "");
    quoted_add(out, option->help, "[]\\");
    text_char(out, ']');
    if (option->argument) {
        const struct values values = values_of_option(option);
        text_char(out, ':');
        quoted_add(out, option->argument, ":");
        text_char(out, ':');
        write_action(out, &values);
    }
    text_add(out, "' \\\n");
}

static void write_command(struct text *out, const struct command *command)
{
    text_format(out, "    %s)\n        _arguments \\\n", command->name);
    each_option (option, command) {
        write_option(out, option, option->name, "=");
        if (option_letter(command, option))
            write_option(out, option, (char[]){'-', option->letter, '\0'}, "+");
    }
    const struct values verbs = verbs_of(command);
    if (verbs.offer)
        text_format(out, "            '1:action:(%s)' \\\n", verbs.words);
    text_format(out, "            '*: :%s'\n        ;;\n",
                operands_of(command) == OFFER_FILES ? "_files" : "_nothing");
}

void zsh_write(struct text *out, const struct program *glim)
{
    text_add(out, "#compdef glim\n\n"
                  "_glim_pids() {\n"
                  "    local -a pids=(/proc/<->(N:t))\n"
                  "    compset -P '*,'\n"
                  "    compadd \"$@\" -a pids\n"
                  "}\n\n"
                  "_glim_units() {\n"
                  "    local -a units=(/sys/fs/cgroup/system.slice/**/*.service(N:t))\n"
                  "    compadd \"$@\" -a units\n"
                  "}\n\n"
                  "_glim() {\n"
                  "    local -a subcommands=(\n");
    each_command (command, glim) {
        text_format(out, "        '%s:", command->name);
        quoted_add(out, command->question, "");
        text_add(out, "'\n");
    }
    text_add(out, "    )\n"
                  "    local launch=${words[(i)--]}\n"
                  "    if ((launch < CURRENT)); then\n"
                  "        shift $launch words\n"
                  "        ((CURRENT -= launch))\n"
                  "        _normal\n"
                  "        return\n"
                  "    elif [[ $CURRENT == 2 && $PREFIX == -* ]]; then\n"
                  "        _arguments '--help[show the commands]' '--version[show the version]'\n"
                  "        return\n"
                  "    elif [[ $CURRENT == 2 || $CURRENT == 3 && $words[2] == help ]]; then\n"
                  "        _describe command subcommands\n"
                  "        return\n"
                  "    fi\n"
                  "    shift words\n"
                  "    ((CURRENT--))\n"
                  "    case $words[1] in\n");
    each_command (command, glim)
        write_command(out, command);
    text_add(out, "    esac\n}\n\n_glim \"$@\"\n");
}
