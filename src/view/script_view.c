/* A script's run as bpftrace shows it, in text or in its JSON. */
#include "view/printing.h"
#include "view/script_json.h"
#include "view/script_map.h"
#include "view/view.h"

struct script_view {
    struct view view;
    bool json, ended;
};

static struct script_view *self_of(struct view *view)
{
    return (struct script_view *)view;
}

static void start(struct view *view, const struct run_start *start)
{
    struct text *out = &view->output->pending;
    if (view->quiet)
        return;
    if (self_of(view)->json)
        text_format(out, "{\"type\": \"attached_probes\", \"data\": {\"probes\": %zu}}\n",
                    start->probe_count);
    else
        text_format(out, "Attaching %zu probe%s...\n", start->probe_count,
                    start->probe_count == 1 ? "" : "s");
}

/* Two blank lines end the run, even in JSON. Only the maps that are left come after them. */
static void end_run(struct script_view *self)
{
    if (!self->ended)
        text_add(&self->view.output->pending, "\n\n");
    self->ended = true;
}

static void show_lost(struct script_view *self, uint64_t count)
{
    struct text *out = &self->view.output->pending;
    if (self->json)
        text_format(out, "{\"type\": \"lost_events\", \"data\": {\"events\": %lu}}\n", count);
    else
        text_format(out, "Lost %lu events\n", count);
}

static void show(struct view *view, const struct event *event)
{
    struct script_view *self = self_of(view);
    struct output *output = view->output;
    if (event->kind == EVENT_LOST)
        return show_lost(self, event->lost);
    bool is_map = event->kind == EVENT_MAP && !event->answer->interim;
    if (!(is_map || event_is_printing(event)) || !view_admit(view, event))
        return;
    if (event->at_exit)
        end_run(self);
    if (self->json)
        script_json_write(&output->pending, event);
    else if (is_map)
        script_map_write(&output->pending, event->answer,
                         (struct spelling){output->is_terminal, event->is_go});
    else
        printing_write(&output->pending, event, output->is_terminal);
}

static void advance(struct view *view, uint64_t time)
{
    (void)view;
    (void)time;
}

static void finish(struct view *view, const struct run_summary *summary)
{
    (void)summary;
    end_run(self_of(view));
}

static void close_view(struct view *view)
{
    free(view);
}

static struct view *script_view_new(struct output *output, bool json)
{
    static const struct view_operations operations = {start, show, advance, finish, close_view};
    struct script_view *self = allocate_zeroed(1, sizeof *self);
    self->view = (struct view){.operations = &operations, .output = output, .room = UINT64_MAX};
    self->json = json;
    return &self->view;
}

struct view *script_text_view_new(struct output *output)
{
    return script_view_new(output, false);
}

struct view *script_json_view_new(struct output *output)
{
    return script_view_new(output, true);
}
