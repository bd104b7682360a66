#include "target/kallsyms.h"

#include "base/file.h"
#include "base/match.h"

/* The listing has no sizes, so a symbol reaches to the next one, but not across the gaps between regions. */
#define LONGEST_SYMBOL (UINT64_C(16) << 20)
#define KERNEL_HALF (UINT64_C(1) << 63)

static int by_address_then_line(const void *left, const void *right)
{
    const struct kallsym *a = left, *b = right;
    return a->address != b->address ? COMPARE(a->address, b->address) : COMPARE(a->name, b->name);
}

void kallsyms_parse(struct kallsyms *kallsyms)
{
    kallsyms->loaded = true;
    text_string(&kallsyms->text);
    for (char *rest = kallsyms->text.bytes, *line; (line = strsep(&rest, "\n"));) {
        char *after;
        uint64_t address = strtoull(line, &after, 16);
        if (after[0] != ' ' || !after[1] || after[2] != ' ')
            continue;
        char *module = after + 3;
        const char *name = strsep(&module, "\t");
        bool is_function = strchr("tTwW", after[1]) && !same(module, "[bpf]");
        /* These name the padding before each function. */
        if (!starts_with(name, "__pfx_"))
            vec_push(&kallsyms->symbols, (struct kallsym){address, name, is_function});
    }
    vec_sort(&kallsyms->symbols, by_address_then_line);
}

void kallsyms_load(struct kallsyms *kallsyms)
{
    if (kallsyms->loaded)
        return;
    file_read("/proc/kallsyms", SIZE_MAX, &kallsyms->text);
    kallsyms_parse(kallsyms);
}

void kallsyms_free(struct kallsyms *kallsyms)
{
    vec_free(&kallsyms->symbols);
    text_free(&kallsyms->text);
}

const struct kallsym *kallsyms_named(const struct kallsyms *kallsyms, const char *name)
{
    vec_each (symbol, &kallsyms->symbols)
        if (same(symbol->name, name))
            return symbol;
    return NULL;
}

const struct kallsym *kallsyms_at(const struct kallsyms *kallsyms, uint64_t address)
{
    const struct kallsym *symbols = kallsyms->symbols.items;
    size_t after = 0;
    for (size_t end = kallsyms->symbols.count; after < end;) {
        size_t middle = after + (end - after) / 2;
        if (symbols[middle].address <= address)
            after = middle + 1;
        else
            end = middle;
    }
    if (!after || symbols[after - 1].address < KERNEL_HALF)
        return NULL;
    const struct kallsym *found = &symbols[after - 1];
    while (found > symbols && found[-1].address == found->address)
        found--;
    return address - found->address < LONGEST_SYMBOL ? found : NULL;
}
