#include "view/export/first_flame.h"

#include <stdio.h>

struct search {
    struct output *output;
    flame_writer *write;
    const struct digest_facts *facts;
    char written[128];
    bool is_found;
};

static void visit(void *context, const struct digest_flame *flame)
{
    struct search *search = context;
    if (search->is_found)
        return say("only the stacks of %s were written, and not those of %s; --format html shows both",
                   search->written, flame->name);
    search->is_found = true;
    snprintf(search->written, sizeof search->written, "%s", flame->name);
    search->write(search->output, flame, search->facts);
}

bool first_flame_write(struct output *output, const struct digest *digest, flame_writer *write,
                       const char *format, struct error *error)
{
    struct search search = {.output = output, .write = write, .facts = digest_facts(digest)};
    digest_each_flame(digest, visit, &search);
    return search.is_found ||
           fail(error,
                "--format %s needs stacks, and this run has none; record them with glim profile, with "
                "--stack, or in a map keyed by ustack or kstack",
                format);
}
