/* What a machine without hardware counters cannot show, and the statistics against their tables. */
#include "unit.h"

#include "run/bench/records.h"
#include "view/statistics.h"

#include <math.h>

TEST(a_multiplexed_counter_is_scaled_and_says_so)
{
    struct run_cost cost = {.ended = 2};
    counter_scale(&cost.counters[COUNTER_CYCLES], 1000, 400, 100);
    counter_scale(&cost.counters[COUNTER_INSTRUCTIONS], 1000, 400, 400);
    counter_scale(&cost.counters[COUNTER_BRANCHES], 0, 400, 0);
    counter_scale(&cost.counters[COUNTER_BRANCH_MISSES], 7, 400, 400);
    cost.counters[COUNTER_BRANCH_MISSES].is_user_only = true;
    struct view *(*const makers[])(struct output *) = {json_view_new, bench_view_new};
    const char *const wanted[] = {
        "\"cycles\":4000,\"cycles_counted_share\":0.25,\"instructions\":1000,"
        "\"branches\":{\"$unavailable\":\"not counted\"},"
        "\"branch_misses\":{\"$unavailable\":\"not permitted\"},\"user_branch_misses\":7,",
        "4000  scaled: counted as little as 25% of the time\ninstructions ",
    };
    for (size_t i = 0; i < COUNT_OF(makers); i++) {
        struct output output = {0};
        struct view *view = makers[i](&output);
        view->operations->start(view, &(struct run_start){.argv = (char *[]){NULL}});
        records_finish(&(struct run_records){view, .run = 1}, 1, &cost);
        view->operations->finish(view, &(struct run_summary){0});
        assert_non_null(strstr(text_string(&output.pending), wanted[i]));
        view->operations->close(view);
        text_free(&output.pending);
    }
}

TEST(welchs_test_agrees_with_the_table_of_t)
{
    static const struct {
        double freedom, t, chance;
    } table[] = {{2, 4.303, 0.05},   {4, 0.741, 0.5},     {10, 3.169, 0.01},
                 {120, 1.980, 0.05}, {9000, 1.960, 0.05}, {1e6, 2.576, 0.01}};
    for (size_t i = 0; i < COUNT_OF(table); i++) {
        const double count = table[i].freedom / 2 + 1, squares = count * (count - 1) / 2;
        const double chance =
            welch_chance((struct moments){count, 0, squares}, (struct moments){count, table[i].t, squares});
        assert_true(fabs(chance / table[i].chance - 1) < 0.002);
    }
    assert_true(welch_chance((struct moments){3, 1, 5}, (struct moments){3, 1, 5}) == 1);
    assert_true(isnan(welch_chance((struct moments){1, 1, 0}, (struct moments){3, 2, 5})));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_multiplexed_counter_is_scaled_and_says_so),
        cmocka_unit_test(welchs_test_agrees_with_the_table_of_t),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
