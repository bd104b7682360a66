#include "cli/showing_options.h"

#include "base/file.h"
#include "view/web/server.h"

#include <errno.h>

enum {
    LONGEST_TOKEN = 4096
};

/* No option takes the token itself: a command line is seen by every user, and saved with the run. */
static bool open_server(const struct settings *settings, struct showing *showing, struct error *error)
{
    CLEANUP(text_free) struct text saved = {0};
    const char *token = getenv("GLIM_WEB_TOKEN");
    token = token && *token ? token : NULL;
    if (settings->token_file) {
        if (!file_read(settings->token_file, LONGEST_TOKEN, &saved))
            return fail_errno(error, errno, "--web-token-file: cannot read %s", settings->token_file);
        saved.length = strcspn(text_string(&saved), "\r\n");
        token = text_string(&saved);
    }
    return (showing->web = web_server_open(settings->web, token, error)) != NULL;
}

bool showing_from(const struct settings *settings, struct view *(*new_view)(struct output *output),
                  struct showing *showing, struct error *error)
{
    *showing = (struct showing){settings->output, settings->json ? json_view_new : new_view,
                                settings->snapshot_period, .series_limit = settings->series_limit};
    return !settings->web || settings->explain || open_server(settings, showing, error);
}
