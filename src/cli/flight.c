#include "base/clock.h"
#include "base/match.h"
#include "cli/syscall_options.h"
#include "run/flight/container.h"
#include "run/flight/recorder.h"
#include "view/json.h"
#include "view/json_view.h"
#include "view/recorders.h"

enum {
    USUAL_RING = 4 << 20,
    POD_RING = 1 << 20,
    LEAST_RING = 16 << 10,
    LARGEST_RING = 256 << 20,
    USUAL_FOLDER = 256 << 20,
    LONGEST_PATH = 1024,
};

static uint64_t folder_size(const struct settings *settings)
{
    return settings->folder_size ? settings->folder_size : USUAL_FOLDER;
}

static uint32_t ring_size(const struct settings *settings)
{
    if (settings->ring_size)
        return 2U << (63 - __builtin_clzl(settings->ring_size - 1));
    return settings->target.pod ? POD_RING : USUAL_RING;
}

static int record(const struct settings *settings, bool in_background, struct error *error)
{
    struct syscall_request request;
    if (!settings_check_target(settings, error) || !syscall_request_from(settings, &request, error))
        return EXIT_USAGE;
    if (settings->ring_size && (settings->ring_size < LEAST_RING || settings->ring_size > LARGEST_RING))
        return error_set(error, "--size takes from 16K to 256M"), EXIT_USAGE;
    if (settings->output || settings->last)
        return error_set(error, "-o and --last go with `flight dump`; a recorder writes to --dump-dir"),
               EXIT_USAGE;
    request.options.path = LONGEST_PATH;
    request.options.record = FLIGHT_RECORD;
    const struct recorder_setup setup = {&settings->target,
                                         &request,
                                         settings->argv,
                                         settings->name,
                                         settings->dump_folder || in_background ? settings->dump_folder : ".",
                                         folder_size(settings),
                                         settings->duration,
                                         ring_size(settings),
                                         settings->rings};
    int status = EXIT_SUCCESS;
    return (in_background ? recorder_start(&setup, error) : recorder_run(&setup, &status, error))
               ? status
               : EXIT_FAILURE;
}

static bool describe(const struct recorder_card *card, struct recorder_status *status, struct error *error)
{
    CLEANUP(rings_close) struct rings rings;
    *status = (struct recorder_status){card->pid,
                                       card->name,
                                       card->given,
                                       card->dump_folder,
                                       card->trouble,
                                       monotonic_now() - card->started,
                                       card->rings.size,
                                       .rings = card->rings.count,
                                       .dumps = card->dumps,
                                       .dumps_skipped = card->dumps_skipped};
    if (!rings_open(&rings, card->rings, -1, error))
        return false;
    for (uint32_t index = 0; index < card->rings.count; index++) {
        status->recorded += rings_at(&rings, index)->head;
        status->rings_used += rings_at(&rings, index)->head != 0;
    }
    status->shares_a_ring = rings_ran_out(&rings);
    return true;
}

static bool show_status(const struct settings *settings, const struct card_list *cards, struct error *error)
{
    struct run_start start = {monotonic_now(), wall_now(), .argv = settings->argv};
    struct output output;
    if (!output_open(&output, settings->output, error))
        return false;
    if (settings->json)
        json_write_start(&output.pending, &start);
    size_t shown = 0;
    vec_each (card, cards) {
        struct recorder_status status;
        struct error trouble;
        if (!describe(card, &status, &trouble))
            status.trouble = trouble.text;
        recorder_status_write(&output.pending, &status, settings->json);
        shown++;
    }
    if (settings->json)
        json_write_summary(&output.pending, shown, &(struct run_summary){0});
    if (!shown)
        say("no recorder is running");
    return output_close(&output, error);
}

static bool deliver(const struct settings *settings, struct dump *dump, struct error *error)
{
    CLEANUP(text_free) struct text path = {0};
    char folder[CARD_TEXT];
    const bool is_in_folder = settings->dump_folder && !settings->output,
               ok = is_in_folder ? dump_folder_prepare(settings->dump_folder, folder, sizeof folder, error) &&
                                       dump_into_folder(dump, folder, folder_size(settings), dump->card->pid,
                                                        &path, error)
                                 : dump_write(dump, settings->output, settings->json, error);
    if (ok && (is_in_folder || settings->output))
        say("dumped %lu event%s to %s", dump->events, dump->events == 1 ? "" : "s",
            is_in_folder ? text_string(&path) : settings->output);
    return ok || fail_context(error, "the recording goes on, but there is no dump");
}

static struct dump dump_asked_for(const struct settings *settings)
{
    return (struct dump){.argv = settings->argv, .reason = "asked for", .last = settings->last};
}

static bool dump_recorder(const struct settings *settings, const struct recorder_card *card,
                          struct error *error)
{
    CLEANUP(rings_close) struct rings rings;
    struct dump dump = dump_asked_for(settings);
    dump.card = card;
    if (!rings_open(&rings, card->rings, -1, error))
        return false;
    for (uint32_t index = 0; index < card->rings.count; index++)
        snapshot_add(&dump.snapshot, &rings, index);
    const bool ok = deliver(settings, &dump, error);
    snapshot_free(&dump.snapshot);
    return ok;
}

static bool dump_container(const struct settings *settings, struct error *error)
{
    CLEANUP(container_dump_free) struct container_dump container = {0};
    struct dump dump = dump_asked_for(settings);
    const bool ok = container_dump_find(&container, settings->target.container, &dump, error) &&
                    deliver(settings, &dump, error);
    snapshot_free(&dump.snapshot);
    return ok;
}

static bool manage(const struct settings *settings, const char *action, struct card_list *cards,
                   struct error *error)
{
    const bool is_chosen = settings->name || settings_count_targets(settings);
    if (!registry_find(settings->name, &settings->target, cards, error))
        return false;
    if (same(action, "status") && (cards->count || !is_chosen))
        return show_status(settings, cards, error);
    if (same(action, "dump") && !cards->count && settings->target.container && !settings->name)
        return dump_container(settings, error);
    if (!cards->count)
        return fail(error, is_chosen ? "no recorder has that name or target; `glim flight status` lists them"
                                     : "no recorder is running; `glim flight start TARGET` starts one");
    if (cards->count > 1)
        return fail(error,
                    "%zu recorders are running; choose one by its target or --name, as `glim flight status` "
                    "lists them",
                    cards->count);
    if (same(action, "dump"))
        return dump_recorder(settings, cards->items, error);
    if (!registry_stop(cards->items, error))
        return false;
    say("stopped recording %s", cards->items->given);
    return true;
}

static int run(const struct settings *settings, struct error *error)
{
    const char *action = settings->words.count == 1 ? settings->words.items[0] : "";
    if (!is_one_of(action, "run start status dump stop"))
        return error_set(error,
                         "flight takes one of run, start, status, dump and stop; see `glim flight --help`"),
               EXIT_USAGE;
    if (is_one_of(action, "run start"))
        return record(settings, same(action, "start"), error);
    if (settings_count_targets(settings) && !settings_check_target(settings, error))
        return EXIT_USAGE;
    struct card_list cards = {0};
    const bool ok = manage(settings, action, &cards, error);
    vec_free(&cards);
    return ok ? EXIT_SUCCESS : EXIT_FAILURE;
}

const struct command *command_flight(void)
{
    static const struct command flight = {
        .name = "flight",
        .question = "What did it ask the kernel just before it failed?",
        .usage = "glim flight run|start [OPTION]... TARGET\n       glim flight status|dump|stop [OPTION]... "
                 "[TARGET]",
        .description =
            "Keeps the latest system calls in a ring in the kernel, cheaply enough to stay on.\n\n"
            "  run     record in the foreground; dump when a process crashes or exits with an error\n"
            "  start   record in the background, until stop; with --dump-dir, dump likewise\n"
            "  status  list the recorders\n"
            "  dump    save what a recorder holds, for `glim report`; the recording goes on\n"
            "  stop    end a recorder, and drop what it holds",
        .examples = "  glim flight run --dump-dir /var/tmp/dumps -- ./server\n"
                    "  glim flight start --unit nginx\n"
                    "  glim flight dump --unit nginx --last 30s -o nginx.jsonl\n"
                    "  glim report nginx.jsonl\n",
        .bit = FOR_FLIGHT,
        .run = run,
    };
    return &flight;
}
