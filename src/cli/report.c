#include "base/match.h"
#include "cli/options.h"
#include "run/playback.h"
#include "view/compare/compare.h"
#include "view/digest/digest_view.h"
#include "view/export/export.h"
#include "view/report_view.h"
#include "view/totals_view.h"
#include "view/web/page.h"
#include "view/web/state.h"

#include <sys/resource.h>
#include <unistd.h>

struct report {
    const struct settings *settings;
    const char *format;
    struct saved_run *runs;
    size_t count;
    struct output output;
};

/* Without --format, the name of the output decides. */
static const char *format_of(const struct settings *settings)
{
    static const char *const endings[][2] = {{".html", "html"},   {".htm", "html"},    {".folded", "folded"},
                                             {".pprof", "pprof"}, {".pb.gz", "pprof"}, {".jsonl", "json"}};
    if (settings->format || settings->json)
        return settings->format ? settings->format : "json";
    for (size_t i = 0; settings->output && i < COUNT_OF(endings); i++)
        if (ends_with(settings->output, endings[i][0]))
            return endings[i][1];
    return "text";
}

static bool check_usage(const struct settings *settings, const char *format, struct error *error)
{
    if (!settings->words.count || settings->target.command)
        return fail(error, "name a saved run, as in `glim report run.jsonl`");
    if (!is_one_of(format, "text html folded pprof perfetto json"))
        return fail(error, "--format takes text, html, folded, pprof, perfetto or json, not '%s'", format);
    if (settings->json && !same(format, "json"))
        return fail(error, "--json cannot go with --format %s", format);
    if (settings->compares && settings->words.count != 2)
        return fail(error, "--compare takes two saved runs, the earlier first; `glim report --json` merges "
                           "several into one");
    if (settings->compares && !is_one_of(format, "text html folded json"))
        return fail(error, "--compare writes text, html, folded or json, not %s", format);
    size_t inputs = 0;
    vec_each (word, &settings->words)
        inputs += same(*word, "-");
    if (inputs > 1)
        return fail(error, "standard input can be read only once");
    return !same(format, "pprof") || settings->output || !isatty(STDOUT_FILENO) ||
           fail(error, "pprof's format is not text; name a file with -o");
}

static bool is_same_file(const char *first, const char *second)
{
    struct stat a, b;
    return stat(first, &a) == 0 && (same(second, "-") ? fstat(STDIN_FILENO, &b) : stat(second, &b)) == 0 &&
           a.st_dev == b.st_dev && a.st_ino == b.st_ino && S_ISREG(a.st_mode);
}

static bool open_runs(struct report *report, struct error *error)
{
    const struct settings *settings = report->settings;
    struct rlimit files;
    if (getrlimit(RLIMIT_NOFILE, &files) == 0)
        setrlimit(RLIMIT_NOFILE, &(struct rlimit){files.rlim_max, files.rlim_max});
    for (size_t i = 0; i < report->count; i++) {
        if (settings->output && is_same_file(settings->output, settings->words.items[i]))
            return fail(error, "-o would overwrite the saved run %s; name another file", settings->output);
        if (!saved_run_open(&report->runs[i], settings->words.items[i], error))
            return false;
    }
    return true;
}

/* Closes the view. */
static bool play(const struct report *report, struct saved_run *runs, size_t count, struct view *view,
                 struct error *error)
{
    CLEANUP(outcome_free) struct outcome outcome = {0};
    const bool ok = playback_run(
        runs, count, (struct run_start){.argv = report->settings->argv, .style = report->settings->style},
        view, &outcome, error);
    view->operations->close(view);
    return ok;
}

static bool stream(struct report *report, struct error *error)
{
    struct output *output = &report->output;
    if (!output_open(output, report->settings->output, error))
        return false;
    struct view *view = same(report->format, "json")       ? json_view_new(output)
                        : same(report->format, "perfetto") ? perfetto_view_new(output)
                                                           : report_view_new(output, report->settings->top);
    return play(report, report->runs, report->count, totals_view_new(view, false), error);
}

static void write_page(struct text *out, struct digest *digest, const struct text *comparison)
{
    CLEANUP(text_free) struct text state = {0};
    state_write(&state, digest, comparison);
    page_write(out, &state);
}

static void note_flame(void *context, const struct digest_flame *flame)
{
    *(bool *)context |= flame->tree->amount > 0;
}

static bool write_digest(struct report *report, struct digest *digest, struct error *error)
{
    bool has_stacks = false;
    digest_each_flame(digest, note_flame, &has_stacks);
    if (!has_stacks && !same(report->format, "html"))
        return fail(error,
                    "%s has no stacks to write as %s; `glim profile`, --stack and maps keyed by ustack or "
                    "kstack save those",
                    report->count == 1 ? report->runs->name : "each of these runs", report->format);
    if (!output_open(&report->output, report->settings->output, error))
        return false;
    if (!same(report->format, "html"))
        return (same(report->format, "folded") ? folded_write : pprof_write)(&report->output, digest, error);
    write_page(&report->output.pending, digest, NULL);
    return true;
}

static bool write_comparison(struct report *report, struct digest *const *digests, struct error *error)
{
    const struct compared before = {report->runs[0].name, digests[0]},
                          after = {report->runs[1].name, digests[1]};
    CLEANUP(text_free) struct text text = {0};
    if (same(report->format, "text"))
        compare_write_text(&text, before, after, report->settings->top);
    else if (!same(report->format, "folded"))
        compare_write_json(&text, before, after);
    else if (!compare_write_folded(&text, before, after, error))
        return false;
    if (!output_open(&report->output, report->settings->output, error))
        return false;
    if (same(report->format, "html"))
        write_page(&report->output.pending, digests[1], &text);
    else
        text_append(&report->output.pending, text.bytes, text.length);
    text_add(&report->output.pending, same(report->format, "json") ? "\n" : "");
    return true;
}

static bool digest_and_write(struct report *report, struct error *error)
{
    const bool is_page = same(report->format, "html"), compares = report->settings->compares;
    struct digest *const digests[] = {digest_new(DIGEST_TOTALS),
                                      digest_new(is_page ? DIGEST_SAVED : DIGEST_TOTALS)};
    const bool ok =
        (!compares || play(report, report->runs, 1, digest_view_new(digests[0]), error)) &&
        play(report, report->runs + compares, report->count - compares, digest_view_new(digests[1]), error) &&
        (compares ? write_comparison(report, digests, error) : write_digest(report, digests[1], error));
    digest_free(digests[0]);
    digest_free(digests[1]);
    return ok;
}

/* The output is opened as late as can be, so that a mistake empties no file. */
static int run(const struct settings *settings, struct error *error)
{
    struct report report = {settings, format_of(settings), .count = settings->words.count};
    if (!check_usage(settings, report.format, error))
        return EXIT_USAGE;
    report.runs = allocate_zeroed(report.count, sizeof *report.runs);
    const bool streams = !settings->compares && is_one_of(report.format, "text json perfetto");
    bool ok = open_runs(&report, error) && (streams ? stream : digest_and_write)(&report, error);
    ok = output_close(&report.output, ok ? error : &(struct error){0}) && ok;
    for (size_t i = 0; i < report.count; i++)
        saved_run_close(&report.runs[i]);
    free(report.runs);
    return ok ? EXIT_SUCCESS : EXIT_FAILURE;
}

const struct command *command_report(void)
{
    static const struct command command = {
        .name = "report",
        .question = "Show, merge, compare or convert saved runs",
        .usage = "glim report [OPTION]... FILE...",
        .description = "Shows runs that --json saved, and flight dumps. Several are merged: maps and stacks "
                       "add up, and\n"
                       "events go by their times, with their hosts. A FILE of - is standard input.",
        .examples = "  glim report -tt -T dump.jsonl\n"
                    "  glim report --format html -o run.html run.jsonl\n"
                    "  glim report --format pprof -o cpu.pb.gz web1.jsonl web2.jsonl\n"
                    "  glim report --compare before.jsonl after.jsonl\n",
        .bit = FOR_REPORT,
        .run = run,
    };
    return &command;
}
