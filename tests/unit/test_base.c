#include "unit.h"

#include "base/clock.h"
#include "base/escape.h"
#include "base/match.h"
#include "base/memory.h"
#include "base/table.h"

#include <fnmatch.h>
#include <locale.h>
#include <stdlib.h>

TEST(table_agrees_with_an_array)
{
    enum {
        KEYS = 300
    };
    char values[KEYS], *model[KEYS] = {0};
    struct table table = {0};
    uint64_t seed = 1;
    for (int i = 0; i < 50000; i++) {
        uint64_t key = next_random(&seed) % KEYS;
        model[key] = next_random(&seed) % 2 ? &values[key] : NULL;
        if (model[key])
            table_put(&table, key << 20, model[key]);
        else
            table_remove(&table, key << 20);
        key = next_random(&seed) % KEYS;
        assert_ptr_equal(table_get(&table, key << 20), model[key]);
    }
    table_free(&table);
}

static void random_text(uint64_t *seed, const char *alphabet, char *out, size_t most)
{
    size_t length = next_random(seed) % most;
    for (size_t i = 0; i < length; i++)
        out[i] = alphabet[next_random(seed) % strlen(alphabet)];
    out[length] = '\0';
}

TEST(globs_agree_with_the_c_library)
{
    uint64_t seed = 2;
    for (int i = 0; i < 50000; i++) {
        char pattern[8], text[10];
        random_text(&seed, "ab.*?", pattern, sizeof pattern);
        random_text(&seed, "ab.", text, sizeof text);
        assert_int_equal(glob_matches(pattern, text), fnmatch(pattern, text, 0) == 0);
    }
}

TEST(utf8_agrees_with_the_c_library)
{
    assert_non_null(setlocale(LC_CTYPE, "C.UTF-8"));
    uint64_t seed = 3;
    for (int i = 0; i < 50000; i++) {
        char text[6];
        random_text(&seed, "a\x80\x9f\xa0\xbf\xc0\xc3\xe0\xe2\xed\xf0", text, sizeof text);
        assert_int_equal(utf8_valid((uint8_t *)text, strlen(text)), mbstowcs(NULL, text, 0) != (size_t)-1);
    }
}

TEST(escapes_leave_nothing_for_a_terminal_or_a_page)
{
    CLEANUP(text_free) struct text out = {0};
    const char hostile[] = "\033[2J\"\n</script>\xc2\x9b\xff\xc3\xa9";
    escape_quoted(&out, hostile, strlen(hostile));
    escape_json_string(&out, hostile);
    assert_string_equal(text_string(&out), "\"\\x1b[2J\\\"\\n</script>\\u009b\\xff\xc3\xa9\""
                                           "\"\\u001b[2J\\\"\\n\\u003c/script>\\u009b\\ufffd\xc3\xa9\"");
}

TEST(durations)
{
    uint64_t nanoseconds;
    assert_true(duration_parse("1m30.5s", &nanoseconds));
    assert_int_equal(nanoseconds, 90500 * MILLISECOND);
    const char *const wrong[] = {"", "s", "-1s", "1e3s", "0x10s", "5 s", "1m30", "infs", "99999999999h"};
    for (size_t i = 0; i < COUNT_OF(wrong); i++)
        assert_false(duration_parse(wrong[i], &nanoseconds));
    CLEANUP(text_free) struct text out = {0};
    duration_write(&out, 81149000);
    assert_string_equal(text_string(&out), "81.1ms");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(table_agrees_with_an_array),
        cmocka_unit_test(globs_agree_with_the_c_library),
        cmocka_unit_test(utf8_agrees_with_the_c_library),
        cmocka_unit_test(escapes_leave_nothing_for_a_terminal_or_a_page),
        cmocka_unit_test(durations),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
