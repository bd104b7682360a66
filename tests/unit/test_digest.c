/* The parts of a digest that keep it bounded: each must stay small, and lose nothing that it promises to
 * keep. */
#include "unit.h"

#include "base/clock.h"
#include "view/digest/digest.h"
#include "view/digest/heat.h"

static int64_t sum_of(const struct heat_column *column)
{
    int64_t sum = 0;
    vec_each (count, column)
        sum += *count;
    return sum;
}

TEST(a_saved_heatmap_keeps_every_count_in_its_place)
{
    struct heat heat = {MILLISECOND, .longest_step = UINT64_MAX};
    uint64_t times[5000], random = 1;
    for (size_t i = 0; i < COUNT_OF(times); i++) {
        const int64_t row = (int64_t)(next_random(&random) % 9);
        times[i] = next_random(&random) % (i + 1) * SECOND;
        heat_add(&heat, times[i], &(struct bucket){row, row, 0}, 1);
    }
    assert_in_range(heat.columns.count, 120, 240);
    for (size_t column = 0; column < heat.columns.count; column++) {
        int64_t expected = 0;
        for (size_t i = 0; i < COUNT_OF(times); i++)
            expected += times[i] / heat.step == column;
        assert_int_equal(sum_of(&heat.columns.items[column]), expected);
    }
    heat_free(&heat);
}

TEST(a_live_heatmap_keeps_the_latest)
{
    struct heat heat = {SECOND, .longest_step = 4 * SECOND};
    for (uint64_t second = 0; second < 10000; second++)
        heat_add(&heat, second * SECOND, &(struct bucket){0}, 1);
    assert_int_equal((heat.first + heat.columns.count) * heat.step, 10000 * SECOND);
    assert_int_equal(heat.columns.count, 240);
    vec_each (column, &heat.columns)
        assert_int_equal(sum_of(column), 4);
    heat_free(&heat);
}

TEST(a_thinned_series_keeps_its_outliers)
{
    struct digest *digest = digest_new(DIGEST_TOTALS);
    uint64_t random = 1, outliers = 0, previous = 0;
    for (uint64_t i = 0; i < 100000; i++) {
        const double real = i % 10000 == 777   ? 1000
                            : i % 10000 == 778 ? -1000
                                               : (double)(next_random(&random) % 10);
        digest_take(digest,
                    &(struct event){EVENT_SAMPLE, .time = i * MILLISECOND,
                                    .values = &(struct value){VALUE_FLOAT, .name = "x", .real = real}});
    }
    const struct digest_series *series = digest_facts(digest)->series.items;
    assert_in_range(series->points.count, 300, 1200);
    vec_each (point, &series->points) {
        outliers += point->value < 0 || point->value > 9;
        assert_true(point->time >= previous);
        previous = point->time;
    }
    assert_int_equal(outliers, 20);
    digest_free(digest);
}

TEST(a_full_stack_tree_keeps_its_total)
{
    CLEANUP(stack_tree_free) struct stack_tree tree = {0};
    struct call_frame frames[12];
    uint64_t random = 1, sum = 0;
    for (int i = 0; i < 100000; i++) {
        for (size_t depth = 0; depth < COUNT_OF(frames); depth++)
            frames[depth] = (struct call_frame){"f", "f.c", .line = (int)(next_random(&random) % 50)};
        stack_tree_add(&tree, &(struct call_stack){.frames = {frames, COUNT_OF(frames), 0}}, 3, 0);
    }
    vec_each (node, &tree.nodes)
        sum += node->amount;
    assert_int_equal(sum, 300000);
    assert_in_range(tree.nodes.count, 1, 512 * 1024);
    struct function_shares shares = stack_tree_functions(&tree);
    assert_int_equal(shares.count, 2);
    vec_each (share, &shares)
        assert_int_equal(share->own, share->frame->file ? sum - tree.overflowed : tree.overflowed);
    vec_free(&shares);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_saved_heatmap_keeps_every_count_in_its_place),
        cmocka_unit_test(a_live_heatmap_keeps_the_latest),
        cmocka_unit_test(a_thinned_series_keeps_its_outliers),
        cmocka_unit_test(a_full_stack_tree_keeps_its_total),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
