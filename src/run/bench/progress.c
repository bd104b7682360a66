#include "run/bench/progress.h"

#include "base/clock.h"
#include "base/memory.h"
#include "view/output.h"

#include <stdio.h>

#define ERASE_LINE "\r\033[K"
#define REDRAW_PERIOD (90 * MILLISECOND)

enum {
    BAR_WIDTH = 20
};

void progress_name_run(const struct progress *progress, struct text *out)
{
    if (progress->done < progress->warm_ups)
        text_format(out, "warm-up %u of %u", progress->done + 1, progress->warm_ups);
    else
        text_format(out, "run %u of %u", progress->done - progress->warm_ups + 1, progress->runs);
}

void progress_draw(struct progress *progress, uint64_t elapsed)
{
    if (progress->is_quiet || !progress->redraws || monotonic_now() < progress->next_draw)
        return;
    progress->next_draw = monotonic_now() + REDRAW_PERIOD;
    const uint64_t usual = progress->done ? progress->spent / progress->done : 0,
                   whole = usual * (progress->warm_ups + progress->runs),
                   past = usual * progress->done + MIN(elapsed, usual);
    CLEANUP(text_free) struct text line = {0};
    text_add(&line, ERASE_LINE "[");
    for (uint64_t i = 0; i < BAR_WIDTH; i++)
        text_char(&line, whole && i < past * BAR_WIDTH / whole ? '#' : ' ');
    text_add(&line, "] ");
    progress_name_run(progress, &line);
    text_format(&line, ", %.1fs", (double)elapsed / SECOND);
    if (usual)
        text_format(&line, "; about %.0fs left", (double)(whole - past) / SECOND);
    fputs(text_string(&line), stderr);
    progress->is_drawn = true;
}

void progress_end_run(struct progress *progress, uint64_t elapsed)
{
    if (!progress->is_quiet && !progress->redraws) {
        CLEANUP(text_free) struct text line = {0};
        progress_name_run(progress, &line);
        text_add(&line, ": ");
        duration_write(&line, elapsed);
        say("%s", text_string(&line));
    }
    progress->done++;
    progress->spent += elapsed;
}

void progress_erase(struct progress *progress)
{
    if (progress->is_drawn)
        fputs(ERASE_LINE, stderr);
    progress->is_drawn = false;
}
