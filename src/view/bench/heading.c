#include "view/bench/heading.h"

#include "base/match.h"
#include "event/json_reader.h"
#include "view/host_value.h"
#include "view/settings.h"

static void write_part(struct text *out, const char *before, const struct value *value, const char *after)
{
    if (!value)
        return;
    text_add(out, before);
    setting_write(out, value);
    text_add(out, after);
}

static void write_command(struct text *out, const struct run_start *start, const struct value *saved)
{
    CLEANUP(arena_free) struct arena arena = {0};
    const char *const *word = saved ? command_line_of(&arena, saved) : (const char *const *)start->argv;
    while (word && *word && !same(*word++, "--"))
        continue;
    for (const char *gap = ""; word && *word; word++, gap = " ") {
        text_add(out, gap);
        word_write(out, *word);
    }
    text_char(out, '\n');
}

/* Those that every process has are shown only if they hold it back. */
static bool is_notable(const struct value *limit, const struct value *host)
{
    if (same(limit->name, "affinity"))
        return !same(member_text(member(host, "limits"), "affinity"),
                     member_text(member(host, "processor"), "online"));
    if (same(limit->name, "nice"))
        return limit->number != 0;
    return strchr(limit->name, '.') && !starts_with(limit->name, "rlimit.") &&
           !starts_with(limit->name, "cpuset.");
}

static void write_host(struct text *out, const struct value *host)
{
    if (!member(host, "name"))
        return;
    write_part(out, "on ", member(host, "name"), "");
    write_part(out, ": Linux ", member(host, "kernel"), "");
    write_part(out, ", ", member(host, "cpus"), " CPUs");
    write_part(out, ", ", member(host, "cpu"), "");
    write_part(out, ", governor ", member(member(host, "processor"), "governor"), "");
    write_part(out, ", under ", member(host, "hypervisor"), "");
    const char *gap = "\nlimits: ";
    for (const struct value *limit = member_parts(host, "limits"); limit; limit = limit->next) {
        if (!limit->name || !is_notable(limit, host))
            continue;
        text_add(out, gap);
        word_write(out, limit->name);
        write_part(out, " ", limit, "");
        gap = ", ";
    }
    text_char(out, '\n');
}

void heading_write(struct text *out, const struct run_start *start, size_t source)
{
    CLEANUP(arena_free) struct arena arena = {0};
    const struct run_source *saved = start->source_count ? &start->sources[source] : NULL;
    if (saved && saved->name) {
        word_write(out, saved->name);
        text_add(out, ": ");
    }
    write_command(out, start, saved ? saved->start : NULL);
    write_host(out, saved ? member(saved->start, "host") : host_value(&arena, &start->host));
}
