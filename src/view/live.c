#include "view/live.h"

#include <sys/ioctl.h>

#define ERASE_BELOW "\r\033[J"
/* Wide characters could make a line wrap though it was clipped. */
#define WRAPPING_OFF "\033[?7l"
#define WRAPPING_ON "\033[?7h"

static struct winsize window_of(const struct output *output)
{
    struct winsize window;
    if (ioctl(output->fd, TIOCGWINSZ, &window) != 0 || !window.ws_row || !window.ws_col)
        return (struct winsize){.ws_row = 24, .ws_col = 80};
    return window;
}

static void write_clipped(struct text *out, const char *line, size_t length, unsigned columns)
{
    size_t end = 0;
    for (unsigned used = 0; end < length; end++) {
        bool starts_character = (line[end] & 0xc0) != 0x80;
        if (starts_character && used++ == columns)
            break;
    }
    text_append(out, line, end);
}

void live_draw(struct output *output, const char *picture)
{
    struct text *out = &output->pending;
    struct winsize window = window_of(output);
    unsigned drawn = 0;
    text_add(out, ERASE_BELOW WRAPPING_OFF);
    for (const char *line = picture; *line && drawn + 1 < window.ws_row;) {
        size_t length = strcspn(line, "\n");
        const char *next = line + length + (line[length] == '\n');
        text_char(out, '\n');
        drawn++;
        if (*next && drawn + 1 == window.ws_row)
            text_add(out, "…");
        else
            write_clipped(out, line, length, window.ws_col);
        line = next;
    }
    if (drawn)
        text_format(out, "\r\033[%uA", drawn);
    text_add(out, WRAPPING_ON);
}

void live_erase(struct output *output)
{
    text_add(&output->pending, ERASE_BELOW);
}
