#include "cli/plugin.h"

#include "base/file.h"
#include "base/match.h"
#include "cli/option_table.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

enum {
    LONGEST_STREAM = 64 * 1024 * 1024 /* of a file that is not a regular one */
};

void plugin_open(struct plugin *plugin, const struct settings *settings)
{
    *plugin = (struct plugin){
        settings, .choice = {settings->namespace, settings->container, .selector = settings->selector},
        .words = settings->words.items, .word_count = settings->words.count};
    vec_each (given, &settings->given)
        if (given->option->kind == OF_KUBECTL)
            arguments_add(&plugin->kubectl.flags, WORDS(given->option->name, given->value));
    vec_push(&plugin->remote.words, settings->command->name);
}

void plugin_close(struct plugin *plugin)
{
    vec_each (file, &plugin->remote.files)
        close_fd(&file->fd);
    vec_free(&plugin->remote.files);
    vec_free(&plugin->remote.words);
    vec_free(&plugin->kubectl.flags);
    survey_free(&plugin->survey);
    arena_free(&plugin->arena);
}

bool plugin_choose_pods(struct plugin *plugin, bool are_optional, struct error *error)
{
    const char *word = plugin->word_count ? plugin->words[0] : "";
    if (plugin->choice.selector)
        return !(starts_with(word, "deploy/") || starts_with(word, "deployment/") ||
                 starts_with(word, "pod/")) ||
               fail(error, "give either %s or --selector, not both", word);
    if (!plugin->word_count)
        return are_optional || fail(error, "name the pods: POD, deploy/NAME or --selector LABELS");
    plugin->words++;
    plugin->word_count--;
    return pod_choice_read(&plugin->choice, &plugin->arena, word, error);
}

/* Each connection reads it anew, which a pipe would not allow. */
static int open_copy(const char *path)
{
    CLEANUP(text_free) struct text bytes = {0};
    int fd = file_read(path, LONGEST_STREAM, &bytes) ? memfd_create("sent", MFD_CLOEXEC) : -1;
    if (fd >= 0 && (bytes.length == LONGEST_STREAM ||
                    write(fd, text_string(&bytes), bytes.length) != (ssize_t)bytes.length)) {
        close_fd(&fd);
        errno = EFBIG;
    }
    return fd;
}

const char *plugin_send_file(struct plugin *plugin, const char *path, struct error *error)
{
    struct stat status;
    const char *own = same(path, "-") ? "/dev/stdin" : path, *name = basename(own);
    const int fd = stat(own, &status) != 0   ? -1
                   : S_ISREG(status.st_mode) ? open(own, O_RDONLY | O_CLOEXEC)
                                             : open_copy(own);
    if (fd < 0 || fstat(fd, &status) != 0) {
        error_set_errno(error, errno, "cannot read %s%s", path,
                        strchr(path, '{') ? " (use -e for a script's own text)" : "");
        return NULL;
    }
    bool is_taken = *name == '-';
    vec_each (file, &plugin->remote.files)
        is_taken |= same(file->name, name);
    name = is_taken ? arena_format(&plugin->arena, "%zu-%s", plugin->remote.files.count + 1, name) : name;
    vec_push(&plugin->remote.files, (struct sent_file){name, fd, (uint64_t)status.st_size});
    return name;
}

bool plugin_pass_options(struct plugin *plugin, struct error *error)
{
    const struct settings *settings = plugin->settings;
    vec_each (given, &settings->given) {
        const struct option *option = given->option;
        const char *value = given->value;
        const bool is_for_merge = option->field == FIELD(duration) ||
                                  option->field == FIELD(snapshot_period) ||
                                  (option->field == FIELD(count) && !(settings->command->bit & FOR_PEEK));
        if (option->commands & STAYS_HERE || is_for_merge)
            continue;
        if (option->kind == PATHS && !(value = plugin_send_file(plugin, value, error)))
            return false;
        vec_push(&plugin->remote.words, option->argument
                                            ? arena_format(&plugin->arena, "%s=%s", option->name, value)
                                            : option->name);
    }
    return true;
}
