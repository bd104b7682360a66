#include "base/match.h"
#include "binary/image.h"
#include "cli/programs.h"
#include "cluster/agent/terms.h"

#include <stdio.h>

static const struct command *find_command(const struct program *program, const char *name,
                                          struct error *error)
{
    struct suggestions suggestions = {.wanted = name};
    for (const struct command *command = program->commands; command < program->commands + program->count;
         command++) {
        if (same(command->name, name))
            return command;
        if (command->question)
            suggestions_offer(&suggestions, command->name, command->name);
    }
    CLEANUP(text_free) struct text advice = {0};
    if (!suggestions_write(&suggestions, &advice))
        text_format(&advice, "; see `%s --help`", program->name);
    error_set(error, "there is no command '%s'%s", name, text_string(&advice));
    return NULL;
}

/* Found out only afterwards, that would cost the run. */
static void warn_of_text(const struct settings *settings)
{
    const char *ending = settings->output ? strrchr(settings->output, '.') : NULL;
    if (ending && is_one_of(ending, ".jsonl .html .pprof") && !settings->json && !settings->format &&
        settings->command->bit & (FOR_LIVE | FOR_BENCH))
        say("%s will hold plain text; --json saves a run, from which `glim report` makes the other formats",
            settings->output);
}

/* What is to be printed instead of running a command goes into `help`. */
static int dispatch(char **argv, struct text *help, struct error *error)
{
    const bool is_plugin = starts_with(basename(argv[0]), "kubectl-");
    const struct program program = is_plugin ? program_plugin() : program_glim();
    CLEANUP(settings_free) struct settings settings = settings_default();
    char *const *words = argv + 1;
    if (is_plugin && !settings_parse_leading(&settings, &words, error))
        return EXIT_USAGE;
    const bool asks_help = *words && is_one_of(*words, "help --help -h");
    if (!*words || (asks_help && !words[1])) {
        help_write_overview(help, &program);
        return *words ? EXIT_SUCCESS : EXIT_USAGE;
    }
    if (is_one_of(*words, "version --version -V")) {
        text_add(help, "glim " GLIM_VERSION "\n");
        return EXIT_SUCCESS;
    }
    const struct command *command = find_command(&program, words[asks_help], error);
    const bool is_parsed = command && settings_parse(&settings, command, words + 1, error);
    /* A plugin of another version may well give options that this one lacks. */
    if (!terms_accept_version(settings.plugin_version, error))
        return EXIT_FAILURE;
    if (!is_parsed)
        return EXIT_USAGE;
    if (asks_help || settings.help) {
        help_write_command(help, command);
        return EXIT_SUCCESS;
    }
    settings.argv = argv;
    warn_of_text(&settings);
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
