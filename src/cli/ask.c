#include "base/file.h"
#include "base/match.h"
#include "cli/inquiry.h"
#include "run/prepare_script.h"
#include "script/parse.h"

#include <errno.h>

/* As bpftrace does for -c: at spaces, and with no shell. */
static char *const *split_command(struct arena *arena, const char *command)
{
    char *copy = arena_string(arena, command, strlen(command)), *rest,
         **words = arena_array(arena, char *, strlen(command) / 2 + 2);
    for (size_t i = 0; (words[i] = strtok_r(i ? NULL : copy, " \t", &rest)); i++)
        continue;
    return words;
}

static bool check_usage(const struct settings *settings, struct error *error)
{
    if (settings->format && !is_one_of(settings->format, "text json"))
        return fail(error, "-f takes text or json, not '%s'", settings->format);
    if (settings->launch && (settings->target.command || !settings->launch[strspn(settings->launch, " \t")]))
        return fail(error, "give one command to launch, with -c or after --");
    return settings->script || settings->list || settings->words.count ||
           fail(error, "give a script, with -e SCRIPT or as a file");
}

static bool read_script(struct arena *arena, const struct settings *settings, struct script *script,
                        struct error *error)
{
    CLEANUP(text_free) struct text text = {0};
    const size_t skipped = !settings->script;
    const char *path = skipped ? settings->words.items[0] : NULL;
    if (!path)
        text_add(&text, settings->script ? settings->script : "");
    else if (!file_read(same(path, "-") ? "/dev/stdin" : path, SCRIPT_SIZE_LIMIT + 1, &text))
        return fail_errno(error, errno, "cannot read the script %s%s", path,
                          strchr(path, '{') ? " (use -e for a script's own text)" : "");
    const struct script_input input = {
        path && !same(path, "-") ? path : "stdin", text_string(&text), text.length,
        settings->words.count ? settings->words.items + skipped : NULL, settings->words.count - skipped};
    return script_parse(arena, &input, script, error);
}

static bool needs_target(const struct script *script)
{
    for (const struct clause *clause = script->clauses; clause; clause = clause->next)
        for (const struct probe_spec *spec = clause->probes; spec; spec = spec->next)
            if (spec->kind > PROBE_INTERVAL)
                return true;
    return false;
}

static bool list(struct inquiry *inquiry, struct error *error)
{
    const struct settings *settings = inquiry->settings;
    CLEANUP(text_free) struct text lines = {0};
    struct output output;
    if (!list_probes(&lines, &inquiry->question, &inquiry->targets,
                     settings->words.count ? settings->words.items[0] : "*", settings->verbose, error) ||
        !output_open(&output, settings->output, error))
        return false;
    text_append(&output.pending, lines.bytes, lines.length);
    return output_close(&output, error);
}

static bool ask(struct inquiry *inquiry, const struct script *script, struct error *error)
{
    const struct settings *settings = inquiry->settings;
    if (!settings->json)
        inquiry->setup.showing.new_view =
            same(settings->format, "json") ? script_json_view_new : script_text_view_new;
    /* A command is forked first, so that the script can name its pid. */
    return targets_start(&inquiry->targets, error) &&
           prepare_script(&inquiry->planner, &inquiry->question, &inquiry->targets, script, error) &&
           inquiry_run(inquiry, error);
}

static int run(const struct settings *given, struct error *error)
{
    CLEANUP(arena_free) struct arena arena = {0};
    struct settings settings = *given;
    struct script script = {0};
    if (!check_usage(&settings, error))
        return EXIT_USAGE;
    if (settings.launch)
        settings.target.command = split_command(&arena, settings.launch);

    if (!settings.list && !read_script(&arena, &settings, &script, error))
        return EXIT_FAILURE;
    settings.target.only_files = settings.list;
    if ((settings_count_targets(&settings) || settings.target.children || needs_target(&script)) &&
        !settings_check_target(&settings, error))
        return EXIT_USAGE;
    struct inquiry inquiry;
    bool ok = inquiry_open(&inquiry, &settings, &settings.target, error) &&
              (settings.list ? list(&inquiry, error) : ask(&inquiry, &script, error));
    return inquiry_close(&inquiry, ok, error);
}

const struct command *command_ask(void)
{
    static const struct command command = {
        .name = "ask",
        .question = "Anything else, in bpftrace's language with source-level names",
        .usage = "glim ask [OPTION]... (-e SCRIPT | FILE) [PARAMETER]... TARGET",
        .description =
            "Runs a bpftrace script. It can also name arguments, fields, Go map entries and globals as the\n"
            "source does, and use goid, latency, and args at a return. The target filters every probe.",
        .examples = "  glim ask -p 1234 -e 'uprobe:main.price { @[args.user] = count(); }'\n"
                    "  glim ask -p 1234 -e 'uretprobe:main.serve { @[args.r.URL.Path] = hist(latency); }'\n"
                    "  glim ask --all -e 'kretprobe:vfs_read { @bytes = hist(retval); }'\n"
                    "  glim ask -l 'tracepoint:syscalls:*open*'\n",
        .bit = FOR_ASK,
        .run = run,
    };
    return &command;
}
