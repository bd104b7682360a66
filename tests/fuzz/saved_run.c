/* Lines of a saved run, through every view that reads one. */

#include "event/json_reader.h"
#include "event/replay.h"
#include "view/digest/digest_view.h"
#include "view/export/export.h"
#include "view/report_view.h"
#include "view/totals_view.h"
#include "view/web/state.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size);

static void play(struct view *view, const uint8_t *bytes, size_t size)
{
    CLEANUP(arena_free) struct arena arena = {0};
    CLEANUP(replay_free) struct replay replay = {.source = size % 2 ? "host" : NULL, .has_returns = true};
    const struct run_source source = {replay.source, &(struct value){.kind = VALUE_STRUCT}, 0};
    struct event event;
    view->operations->start(
        view, &(struct run_start){.argv = (char *[]){NULL}, .sources = &source, .source_count = 1});
    for (char *rest = arena_string(&arena, (const char *)bytes, size), *line; (line = strsep(&rest, "\n"));) {
        const struct value *record = json_read(&arena, line, strlen(line));
        if (*member_text(record, "event") && replay_event(&replay, record, &event) &&
            (event.kind != EVENT_OTHER || view->takes_any_record))
            view->operations->event(view, &event);
    }
    view->operations->finish(view, &(struct run_summary){0});
    view->operations->close(view);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    struct output output;
    struct error error;
    struct digest *digest = digest_new(DIGEST_SAVED);
    if (!output_open(&output, "/dev/null", &error))
        abort();
    play(totals_view_new(report_view_new(&output, 0), size % 3 == 0), bytes, size);
    play(totals_view_new(json_view_new(&output), size % 3 == 0), bytes, size);
    play(totals_view_new(perfetto_view_new(&output), size % 3 == 0), bytes, size);
    play(digest_view_new(digest), bytes, size);
    pprof_write(&output, digest, &error);

    CLEANUP(text_free) struct text state = {0};
    CLEANUP(arena_free) struct arena arena = {0};
    state_write(&state, digest, NULL);
    if (strchr(text_string(&state), '<') || (size < 512 && !json_read(&arena, state.bytes, state.length)))
        abort();
    digest_free(digest);
    output_close(&output, &error);
    return 0;
}
