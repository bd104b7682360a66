#include "view/syscall_table.h"

#include "base/clock.h"
#include "base/match.h"

enum {
    MOST_ROWS = 4096
};

const char *syscall_figure_name(enum syscall_figure figure)
{
    return figure == SYSCALL_CALLS ? "@calls" : figure == SYSCALL_ERRORS ? "@errors" : "@ns";
}

struct syscall_row *syscall_table_add(struct syscall_table *table, const char *name)
{
    return vec_push(&table->rows, (struct syscall_row){.name = arena_format(&table->arena, "%s", name)});
}

static struct syscall_row *row_named(struct syscall_table *table, const char *name)
{
    vec_each (row, &table->rows)
        if (same(row->name, name))
            return row;
    return syscall_table_add(table, name);
}

bool syscall_table_take(struct syscall_table *table, const struct answer *answer)
{
    int figure = 0;
    while (figure < SYSCALL_FIGURES && !same(answer->map->name, syscall_figure_name(figure)))
        figure++;
    if (figure == SYSCALL_FIGURES || table->rows.count + answer->count > MOST_ROWS)
        return false;
    for (const struct answer_entry *entry = answer->entries; entry < answer->entries + answer->count; entry++)
        row_named(table,
                  entry->key && entry->key->kind == VALUE_STRING ? (const char *)entry->key->bytes : "others")
            ->figures[figure] += figure == SYSCALL_TIME ? entry->total : entry->count;
    return true;
}

static int by_time(const void *left, const void *right)
{
    const struct syscall_row *a = left, *b = right;
    return a->figures[SYSCALL_TIME] != b->figures[SYSCALL_TIME]
               ? COMPARE(b->figures[SYSCALL_TIME], a->figures[SYSCALL_TIME])
               : strcmp(a->name, b->name);
}

void syscall_table_sort(struct syscall_table *table)
{
    vec_sort(&table->rows, by_time);
}

static void write_figures(struct text *out, const uint64_t *figures, uint64_t all_time)
{
    text_format(out, "%6.2f %11.6f %11lu %9lu ",
                100.0 * (double)figures[SYSCALL_TIME] / (double)MAX(all_time, 1),
                (double)figures[SYSCALL_TIME] / (double)SECOND,
                figures[SYSCALL_TIME] / MAX(figures[SYSCALL_CALLS], 1) / MICROSECOND, figures[SYSCALL_CALLS]);
    text_format(out, "%9.0lu ", figures[SYSCALL_ERRORS]);
}

void syscall_table_write(struct text *out, const struct syscall_table *table,
                         const struct run_summary *summary)
{
    static const char rule[] = "------ ----------- ----------- --------- --------- ----------------\n";
    uint64_t total[SYSCALL_FIGURES] = {0};
    vec_each (row, &table->rows)
        for (int figure = 0; figure < SYSCALL_FIGURES; figure++)
            total[figure] += row->figures[figure];
    text_format(out, "%% time     seconds  usecs/call     calls    errors syscall\n%s", rule);
    vec_each (row, &table->rows) {
        write_figures(out, row->figures, total[SYSCALL_TIME]);
        escape_plain(out, row->name);
        text_char(out, '\n');
    }
    text_add(out, rule);
    write_figures(out, total, total[SYSCALL_TIME]);
    text_add(out, "total\n");
    const double watched = summary->probe_count ? summary->probes->watched : 1;
    if (summary->lost || watched < 1)
        text_format(out, "partial: %lu calls lost; watched for %.1f%% of the time\n", summary->lost,
                    100 * watched);
}

void syscall_table_free(struct syscall_table *table)
{
    vec_free(&table->rows);
    arena_free(&table->arena);
}
