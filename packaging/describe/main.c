/* glim-describe FOLDER: writes the completions there, and the man pages in its man1/. */
#include "describe.h"

#include <stdio.h>
#include <unistd.h>

/* Empties the text. */
static bool save(const char *path, struct text *text)
{
    FILE *file = fopen(path, "we");
    bool saved = file && fputs(text_string(text), file) >= 0;
    saved = file && fclose(file) == 0 && saved;
    if (!saved)
        perror(path);
    text->length = 0;
    return saved;
}

int main(int argc, char **argv)
{
    if (argc != 2 || chdir(argv[1]) != 0) {
        fputs("Usage: glim-describe FOLDER\n", stderr);
        return EXIT_USAGE;
    }
    const struct program glim = program_glim(), plugin = program_plugin();
    const struct {
        const char *path;
        void (*write)(struct text *, const struct program *);
        const struct program *program;
    } files[] = {
        {"man1/glim.1", man_write_glim, &glim},
        {"man1/kubectl-glim.1", man_write_plugin, &plugin},
        {"glim.table", bash_write_table, &glim},
        {"kubectl-glim.table", bash_write_table, &plugin},
        {"_glim", zsh_write, &glim},
        {"glim.fish", fish_write, &glim},
    };
    CLEANUP(text_free) struct text text = {0};
    bool saved = true;
    for (size_t i = 0; i < COUNT_OF(files); i++) {
        files[i].write(&text, files[i].program);
        saved &= save(files[i].path, &text);
    }
    each_command (command, &glim) {
        char path[64];
        snprintf(path, sizeof path, "man1/glim-%s.1", command->name);
        man_write_command(&text, command);
        saved &= save(path, &text);
    }
    return saved ? EXIT_SUCCESS : EXIT_FAILURE;
}
