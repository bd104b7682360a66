#include "base/match.h"
#include "binary/image.h"
#include "cli/options.h"

#include <stdio.h>

static void write_overview(struct text *out, const struct command *const *commands)
{
    text_add(out, "glim asks a running Go, C, C++ or Rust program questions in the words of its source,\n"
                  "without stopping it.\n\n"
                  "Usage: glim COMMAND [OPTION]...\n\nCommands:\n");
    for (; *commands; commands++)
        text_format(out, "  %-8s %s\n", (*commands)->name, (*commands)->question);
    text_add(out, "\nExamples:\n"
                  "  glim list -p 1234 'main.*'\n"
                  "  glim trace -p 1234 main.price\n"
                  "  glim trace -p 1234 orders.go:88\n"
                  "  glim trace --container 3f2a --stack libc:getaddrinfo\n"
                  "  glim trace 'parse_*' -- ./server\n"
                  "  glim ask -p 1234 -e 'uprobe:main.price { @[args.user] = count(); }'\n"
                  "  glim peek -p 1234 main.config\n"
                  "  glim syscalls -p 1234 -e trace=%file\n"
                  "  glim profile -p 1234 -d 10s\n\n"
                  "`glim COMMAND --help` describes a command, and `glim --version` gives the version.\n");
}

static const struct command *find_command(const struct command *const *commands, const char *name,
                                          struct error *error)
{
    struct suggestions suggestions = {.wanted = name};
    for (; *commands; commands++) {
        if (same((*commands)->name, name))
            return *commands;
        suggestions_offer(&suggestions, (*commands)->name, (*commands)->name);
    }
    CLEANUP(text_free) struct text advice = {0};
    if (!suggestions_write(&suggestions, &advice))
        text_add(&advice, "; see `glim --help`");
    error_set(error, "there is no command '%s'%s", name, text_string(&advice));
    return NULL;
}

/* What is to be printed instead of running a command goes into `help`. */
static int dispatch(char **argv, struct text *help, struct error *error)
{
    const struct command *const commands[] = {command_list(),
                                              command_trace(),
                                              command_ask(),
                                              command_peek(),
                                              command_syscalls(),
                                              command_flight(),
                                              command_profile(),
                                              command_bench(),
                                              command_report(),
                                              command_doctor(),
                                              NULL};
    bool asks_help = argv[1] && is_one_of(argv[1], "help --help -h");
    if (!argv[1] || (asks_help && !argv[2])) {
        write_overview(help, commands);
        return argv[1] ? EXIT_SUCCESS : EXIT_USAGE;
    }
    if (is_one_of(argv[1], "version --version -V")) {
        text_add(help, "glim " GLIM_VERSION "\n");
        return EXIT_SUCCESS;
    }
    const struct command *command = find_command(commands, argv[1 + asks_help], error);
    if (!command)
        return EXIT_USAGE;
    CLEANUP(settings_free) struct settings settings;
    if (!settings_parse(&settings, command, argv + 2, error))
        return EXIT_USAGE;
    if (asks_help || settings.help) {
        options_write_help(help, command);
        return EXIT_SUCCESS;
    }
    settings.argv = argv;
    return command->run(&settings, error);
}

int main(int argc, char **argv)
{
    CLEANUP(text_free) struct text help = {0};
    struct error error = {0};
    /* An ignored SIGCHLD is inherited, and would take a launched command's exit status with it. */
    signal(SIGCHLD, SIG_DFL);
    image_survive_truncation();
    int status = argc ? dispatch(argv, &help, &error) : EXIT_USAGE;
    fputs(text_string(&help), status == EXIT_SUCCESS ? stdout : stderr);
    if (error.text[0])
        say_error(&error);
    return status;
}
