/* strace's table of calls, errors and time. A zeroed one is empty and ready. */
#pragma once

#include "base/arena.h"
#include "base/vec.h"
#include "event/answer.h"
#include "view/view.h"

enum syscall_figure {
    SYSCALL_CALLS,
    SYSCALL_ERRORS,
    SYSCALL_TIME,
    SYSCALL_FIGURES
};

struct syscall_row {
    const char *name;
    uint64_t figures[SYSCALL_FIGURES];
};

struct syscall_table {
    VEC(struct syscall_row) rows;
    struct arena arena;
};

/* Of the map in which a saved run has that figure. */
const char *syscall_figure_name(enum syscall_figure figure);
/* Adds a row, with a copy of the name. It is valid until the next is added. */
struct syscall_row *syscall_table_add(struct syscall_table *table, const char *name);
/* False if it is none of those maps. */
bool syscall_table_take(struct syscall_table *table, const struct answer *answer);
/* By time, longest first. */
void syscall_table_sort(struct syscall_table *table);
void syscall_table_write(struct text *out, const struct syscall_table *table,
                         const struct run_summary *summary);
void syscall_table_free(struct syscall_table *table);
