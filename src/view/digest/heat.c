#include "view/digest/heat.h"

enum {
    MOST_COLUMNS = 240,
    MOST_ROWS = 1024
};

static void add_to_column(struct heat_column *column, size_t row, int64_t count)
{
    while (column->count <= row)
        vec_push(column, 0);
    column->items[row] = (int64_t)((uint64_t)column->items[row] + (uint64_t)count);
}

static void double_step(struct heat *heat)
{
    size_t count = 0;
    for (size_t i = 0; i < heat->columns.count; i++) {
        struct heat_column old = heat->columns.items[i];
        if (!i || (heat->first + i) % 2 == 0) {
            heat->columns.items[count++] = old;
            continue;
        }
        for (size_t row = 0; row < old.count; row++)
            add_to_column(&heat->columns.items[count - 1], row, old.items[row]);
        vec_free(&old);
    }
    heat->columns.count = count;
    heat->first /= 2;
    heat->step *= 2;
}

static void slide_to(struct heat *heat, uint64_t first)
{
    const size_t dropped = MIN(first - heat->first, heat->columns.count);
    for (size_t i = 0; i < dropped; i++)
        vec_free(&heat->columns.items[i]);
    heat->columns.count -= dropped;
    if (heat->columns.count)
        memmove(heat->columns.items, heat->columns.items + dropped, vec_bytes(&heat->columns));
    heat->first = first;
}

void heat_reach(struct heat *heat, uint64_t time)
{
    while (time / heat->step >= heat->first + MOST_COLUMNS && heat->step <= heat->longest_step / 2)
        double_step(heat);
    const uint64_t last = time / heat->step;
    if (last >= heat->first + MOST_COLUMNS)
        slide_to(heat, last + 1 - MOST_COLUMNS);
    while (heat->first + heat->columns.count <= last)
        vec_push(&heat->columns, (struct heat_column){0});
}

static const struct heat_row *row_of(struct heat *heat, const struct bucket *bucket)
{
    size_t at = 0;
    for (size_t end = heat->rows.count; at < end;) {
        const size_t middle = at + (end - at) / 2;
        const struct heat_row *row = &heat->rows.items[middle];
        const int order = bucket_compare(&(struct bucket){row->low, row->high, 0}, bucket);
        if (!order)
            return row;
        if (order < 0)
            at = middle + 1;
        else
            end = middle;
    }
    /* No map has this many buckets, so only a forged run gets the nearest one instead. */
    if (heat->rows.count == MOST_ROWS)
        return &heat->rows.items[MIN(at, MOST_ROWS - 1)];
    const struct heat_row added = {bucket->low, bucket->high, heat->rows.count};
    vec_push(&heat->rows, added);
    memmove(heat->rows.items + at + 1, heat->rows.items + at, (added.number - at) * sizeof added);
    heat->rows.items[at] = added;
    return &heat->rows.items[at];
}

void heat_add(struct heat *heat, uint64_t time, const struct bucket *bucket, int64_t count)
{
    heat_reach(heat, time);
    const uint64_t column = time / heat->step;
    if (column >= heat->first)
        add_to_column(&heat->columns.items[column - heat->first], row_of(heat, bucket)->number, count);
    heat->total = (int64_t)((uint64_t)heat->total + (uint64_t)count);
}

void heat_free(struct heat *heat)
{
    vec_each (column, &heat->columns)
        vec_free(column);
    vec_free(&heat->columns);
    vec_free(&heat->rows);
}
