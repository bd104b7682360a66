/* What the views write for events that are made by hand. */
#include "unit.h"

#include "base/memory.h"
#include "view/latency.h"
#include "view/view.h"

#include <stdlib.h>

#define FULL_BAR "|@@@@@@@@@@@@@@@@@@@@@@@@@@@@@@@@@@@@@@@@@@@@@@@@@@@@|\n"
#define HALF_BAR "|@@@@@@@@@@@@@@@@@@@@@@@@@@                          |\n"
#define NO_BAR "|                                                    |\n"

#define VALUE(...) (&(struct value){__VA_ARGS__})
#define INTEGER(n, rest) VALUE(.kind = VALUE_SIGNED, .number = (uint64_t)(n), .next = (rest))
#define STRING(s, rest) \
    VALUE(.kind = VALUE_STRING, .bytes = (const uint8_t *)(s), .size = sizeof(s) - 1, .next = (rest))
#define NAME(s, rest) VALUE(.kind = VALUE_NAME, .label = (s), .next = (rest))

typedef struct view *view_maker(struct output *output);

static void expect_on(struct output output, view_maker *make, struct event event, const char *expected)
{
    struct view *view = make(&output);
    view->operations->event(view, &event);
    assert_string_equal(text_string(&output.pending), expected);
    view->operations->close(view);
    text_free(&output.pending);
}

static void expect(view_maker *make, struct event event, const char *expected)
{
    expect_on((struct output){.fd = -1}, make, event, expected);
}

static struct event printf_event(const char *format, const struct value *values)
{
    return (struct event){.kind = EVENT_PRINTF, .format = format, .values = values};
}

static struct event map_event(const struct answer *answer)
{
    return (struct event){.kind = EVENT_MAP, .answer = answer};
}

TEST(printf_converts_as_c_does)
{
    expect(script_text_view_new, printf_event("%u %hhd %#06lx", INTEGER(-1, INTEGER(255, INTEGER(10, NULL)))),
           "4294967295 -1 0x000a");
    expect(script_text_view_new, printf_event("%c %p %p", INTEGER(65, INTEGER(0, INTEGER(255, NULL)))),
           "A (nil) 0xff");
    expect(script_text_view_new,
           printf_event("%4s|%-4.1s|%.1f%%", STRING("ab", STRING("cd", INTEGER(-2, NULL)))),
           "  ab|c   |-2.0%");
    expect(script_text_view_new, printf_event("%r %rx %rh", STRING("a\n", STRING("ab", STRING("ab", NULL)))),
           "a\\x0a \\x61\\x62 61 62");
}

TEST(printf_takes_any_value)
{
    struct value absent = {.kind = VALUE_ABSENT, .absence = UNREADABLE};
    struct value cut = *STRING("ab", &absent);
    cut.cut = true;
    expect(script_text_view_new, printf_event("%s %d", &cut), "ab… <unreadable>");
    struct value red = {.kind = VALUE_NAME, .label = "RED"};
    red.number = 2;
    expect(script_text_view_new, printf_event("%s", &red), "RED");
    expect(script_text_view_new, printf_event("%d", &red), "2");
    expect(script_text_view_new,
           printf_event("%s", VALUE(.kind = VALUE_TUPLE, .first = INTEGER(1, STRING("a", NULL)))), "(1, a)");
}

TEST(a_targets_text_stays_text)
{
    struct event event = printf_event("\t<%s\n", STRING("\033\n\xff", NULL));
    expect(script_text_view_new, event, "\t<\033\n\xff\n");
    expect_on((struct output){.is_terminal = true}, script_text_view_new, event, "\t<\\x1b\\n\\xff\n");
    expect(script_json_view_new, event, "{\"type\": \"printf\", \"data\": \"\\t<\\u001b\\n\\ufffd\\n\"}\n");
    event = (struct event){.kind = EVENT_JOIN, .format = ",", .values = STRING("a", STRING("b", NULL))};
    expect(script_json_view_new, event, "{\"type\": \"join\", \"data\": \"a,b\"}\n");
    expect(json_view_new, event, "{\"event\":\"print\",\"ts\":0,\"text\":\"a,b\\n\"}\n");
}

TEST(maps_are_ranked_cut_divided_and_marked)
{
    struct script_map map = {.name = "@", .kind = MAP_SUM, .is_signed = true};
    struct answer_entry entries[] = {{.key = STRING("b", INTEGER(1, NULL)), .total = 8},
                                     {.key = STRING("c", INTEGER(1, NULL)), .total = (uint64_t)-4},
                                     {.key = STRING("a", INTEGER(1, NULL)), .total = 8}};
    struct answer answer = {&map, entries, 3, .watched = 1};
    expect(script_text_view_new, map_event(&answer), "@[c, 1]: -4\n@[a, 1]: 8\n@[b, 1]: 8\n");
    answer = (struct answer){&map, entries, 3, .top = 1, .divisor = 2, .watched = 0.25};
    expect(script_text_view_new, map_event(&answer), "@[b, 1]: 4\n@ is partial: watched 25.0% of the time\n");
    expect(script_json_view_new, map_event(&answer),
           "{\"type\": \"map\", \"data\": {\"@\": {\"b,1\": 4}}, \"watched\": 0.25}\n");
    map.kind = MAP_AVG;
    entries[0].count = 3;
    answer.count = 1;
    expect(
        json_view_new, map_event(&answer),
        "{\"event\":\"map\",\"ts\":0,\"name\":\"@\",\"kind\":\"avg\",\"entries\":[{\"key\":[\"b\",1],"
        "\"value\":{\"sum\":8,\"count\":3}}],\"top\":1,\"divisor\":2,\"watched\":0.25,\"partial\":true}\n");
}

TEST(stacks_as_keys)
{
    struct script_map map = {.name = "@", .kind = MAP_COUNT};
    struct answer_entry entry = {
        .key = VALUE(.kind = VALUE_STACK, .first = NAME("f+0", NAME("main+9", NULL))), .count = 2};
    expect(script_text_view_new, map_event(&(struct answer){&map, &entry, 1, .watched = 1}),
           "@[\n    f+0\n    main+9\n]: 2\n");
}

TEST(histograms_show_their_gaps)
{
    struct script_map map = {.name = "@", .kind = MAP_LHIST, .high = 1024, .step = 1024};
    struct bucket buckets[] = {{INT64_MIN, -1, 1}, {1024, INT64_MAX, 2}};
    struct answer_entry entry = {.total = 3000, .buckets = buckets, .bucket_count = 2};
    struct answer answer = {&map, &entry, 1, .watched = 1};
    expect(script_text_view_new, map_event(&answer),
           "@: \n(..., 0)               1 " HALF_BAR "[0, 1K)                0 " NO_BAR
           "[1K, ...)              2 " FULL_BAR "\n");
    expect(json_view_new, map_event(&answer),
           "{\"event\":\"map\",\"ts\":0,\"name\":\"@\",\"kind\":\"lhist\",\"entries\":[{\"key\":[],"
           "\"value\":[[null,-1,1],[1024,null,2]]}],\"sums\":[3000],\"watched\":1.0}\n");
    map = (struct script_map){.name = "@", .kind = MAP_HIST, .bits = 2};
    buckets[0] = (struct bucket){3584, 4095, 1};
    buckets[1] = (struct bucket){4096, 5119, 2};
    expect(script_text_view_new, map_event(&answer),
           "@: \n[3584, 4K)             1 " HALF_BAR "[4K, 5K)               2 " FULL_BAR "\n");
}

TEST(the_last_maps_need_no_room)
{
    struct output output = {0};
    struct view *view = script_text_view_new(&output);
    view->room = 1;
    struct script_map map = {.name = "@", .kind = MAP_COUNT};
    struct answer answer = {&map, &(struct answer_entry){.count = 7}, 1, .watched = 1};
    struct event events[] = {printf_event("a\n", NULL), printf_event("b\n", NULL), map_event(&answer)};
    events[2].at_exit = true;
    view->operations->start(view, &(struct run_start){.probe_count = 1});
    for (size_t i = 0; i < COUNT_OF(events); i++)
        view->operations->event(view, &events[i]);
    view->operations->finish(view, &(struct run_summary){0});
    assert_string_equal(text_string(&output.pending), "Attaching 1 probe...\na\n\n\n@: 7\n");
    assert_int_equal(view->room, 0);
    view->operations->close(view);
    text_free(&output.pending);
}

TEST(shown_expressions_samples_and_throttles)
{
    struct value *shown = VALUE(.kind = VALUE_UNSIGNED, .name = "r.n", .number = 3);
    expect(json_view_new, (struct event){.kind = EVENT_CALL, .function = "f", .shows = true, .values = shown},
           "{\"event\":\"call\",\"ts\":0,\"pid\":0,\"tid\":0,\"id\":0,\"fn\":\"f\",\"depth\":0,\"show\":{\"r."
           "n\":3}}\n");
    expect(json_view_new, (struct event){.kind = EVENT_SAMPLE, .values = shown},
           "{\"event\":\"sample\",\"ts\":0,\"values\":{\"r.n\":3}}\n");
    struct event throttle = {.kind = EVENT_THROTTLE, .function = "f"};
    expect(json_view_new, throttle, "{\"event\":\"throttle\",\"ts\":0,\"probe\":\"f\",\"armed\":false}\n");
    expect(text_view_new, throttle, "");
    expect(script_text_view_new, throttle, "");
}

static int compare_durations(const void *a, const void *b)
{
    return (*(const uint64_t *)a > *(const uint64_t *)b) - (*(const uint64_t *)a < *(const uint64_t *)b);
}

TEST(percentiles_are_near_the_exact_ones)
{
    struct script_map map = {.kind = MAP_LATENCY, .bits = 4};
    uint64_t seed = 1, durations[500];
    struct bucket buckets[COUNT_OF(durations)];
    for (int round = 0; round < 200; round++) {
        size_t count = 1 + next_random(&seed) % COUNT_OF(durations);
        for (size_t i = 0; i < count; i++)
            durations[i] = low_bits(next_random(&seed), 1 + next_random(&seed) % 40);
        qsort(durations, count, sizeof *durations, compare_durations);
        struct answer_entry entry = {.count = count, .buckets = buckets, .longest = durations[count - 1]};
        for (size_t i = 0; i < count; i++) {
            if (!i || (int64_t)durations[i] > buckets[entry.bucket_count - 1].high)
                buckets[entry.bucket_count++] =
                    answer_bucket(&map, answer_bucket_index(&map, (int64_t)durations[i]));
            buckets[entry.bucket_count - 1].count++;
        }
        for (unsigned percent = 1; percent <= 100; percent++) {
            uint64_t exact = durations[(count * percent + 99) / 100 - 1];
            assert_in_range(latency_percentile(&entry, percent), exact - exact / 32,
                            MIN(exact + exact / 32, entry.longest));
        }
    }
}

TEST(latency_is_drawn_live_only_on_a_terminal)
{
    struct script_map map = {.name = "@", .kind = MAP_LATENCY, .bits = 4, .by = "path"};
    struct answer_entry entries[30];
    struct bucket bucket = {1280, 1343, 2};
    struct value *key = NAME("f", STRING("/", NULL));
    for (size_t i = 0; i < COUNT_OF(entries); i++)
        entries[i] = (struct answer_entry){key,         .count = 2,     .buckets = &bucket, .bucket_count = 1,
                                           .errors = 1, .longest = 1290};
    struct answer answer = {&map, entries, 1, .watched = 1};
    struct event event = map_event(&answer);
    expect(text_view_new, event,
           "     calls   errors     p50     p90     p99     max  function\n"
           "         2        1  1.29µs  1.29µs  1.29µs  1.29µs  f path=\"/\"\n\nf path=\"/\"\n"
           "  1.02µs ..  2.05µs          2 |@@@@@@@@@@@@@@@@@@@@@@@@@@@@@@@@@@@@@@@@|\n");
    answer.interim = true;
    answer.count = COUNT_OF(entries);
    expect(text_view_new, event, "");
    expect(json_view_new, event, "");

    struct output output = {.fd = -1, .can_redraw = true};
    struct view *view = text_view_new(&output);
    view->operations->event(view, &event);
    assert_non_null(strstr(text_string(&output.pending), "\n…\r\033[23A"));
    output.pending.length = 0;
    answer = (struct answer){&map, .watched = 1};
    view->operations->event(view, &event);
    assert_string_equal(text_string(&output.pending), "\r\033[Jno calls\n");
    view->operations->close(view);
    text_free(&output.pending);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(printf_converts_as_c_does),
        cmocka_unit_test(printf_takes_any_value),
        cmocka_unit_test(a_targets_text_stays_text),
        cmocka_unit_test(maps_are_ranked_cut_divided_and_marked),
        cmocka_unit_test(stacks_as_keys),
        cmocka_unit_test(histograms_show_their_gaps),
        cmocka_unit_test(the_last_maps_need_no_room),
        cmocka_unit_test(shown_expressions_samples_and_throttles),
        cmocka_unit_test(percentiles_are_near_the_exact_ones),
        cmocka_unit_test(latency_is_drawn_live_only_on_a_terminal),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
