#include "tests/unit/support/unit.h"

#include <stdlib.h>

#include "base/cli/format.h"
#include "base/cli/json.h"
#include "base/cli/point.h"
#include "base/text.h"

#define NOW_MS ((int64_t)1772370300000) /* 2026-03-01T13:05:00Z */
#define MINUTE_MS ((int64_t)60000)

static int use_central_european_time(void **state) {
    (void)state;
    return setenv("TZ", "CET-1CEST,M3.5.0,M10.5.0/3", 1);
}

static struct point parsed(const char *text) {
    struct point point;
    struct error err;
    if (point_parse(text, NOW_MS, &point, &err) != STATUS_OK) fail_msg("%s", err.message);
    return point;
}

static void times_are_read_as_people_type_them(void **state) {
    (void)state;
    const struct {
        const char *text;
        int64_t ms_ago;
        bool assumes;
    } cases[] = {
        {"2026-03-01T13:05:00Z", 0, false},
        {" 2026-03-01 13:05 utc ", 0, false},
        {"20260301T130500Z", 0, false},
        {"2026-03-01t08:05:00.25-05:00", -250, false},
        {"2026-03-01 18:35 +0530", 0, false},
        {"2026-03-01 14:05", 0, true},
        {"2026/3/1 14:05:01,5", -1500, true},
        {"2026-03-01", 845 * MINUTE_MS, true},
        {"2026-04-01 15:05", -31 * 1440 * MINUTE_MS, true},
        {"9:05", 300 * MINUTE_MS, true},
        {"today 13:05Z", 0, false},
        {"Yesterday 14:05", 1440 * MINUTE_MS, true},
        {"@1772370300", 0, false},
        {"1772370299.9", 100, false},
        {"1772370300", 0, true},
        {"1772370300001", -1, true},
        {"now", 0, false},
        {"10 minutes ago", 10 * MINUTE_MS, false},
        {"1h 30m ago", 90 * MINUTE_MS, false},
        {"1.5 hours ago", 90 * MINUTE_MS, false},
        {"an hour ago", 60 * MINUTE_MS, false},
        {"250ms ago", 250, false},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct point point = parsed(cases[i].text);
        if (!point.is_time || NOW_MS - point.time_ms != cases[i].ms_ago ||
            (point.assumption[0] != '\0') != cases[i].assumes)
            fail_msg("'%s' was read as %s", cases[i].text, format_time(point.time_ms).text);
    }
    assert_string_equal(parsed("14:05").assumption,
                        "taken as local time (CET): 2026-03-01T14:05:00.000+01:00");
}

static void numbers_far_from_the_present_are_lsns(void **state) {
    (void)state;
    assert_false(parsed("0").is_time);
    assert_false(parsed("20260301").is_time);
    assert_false(parsed("LSN:1772370300").is_time);
    assert_int_equal(parsed("18446744073709551615").lsn, UINT64_MAX);
}

static bool is_ambiguous(const char *text, uint64_t last_lsn) {
    struct point point = parsed(text);
    struct error err;
    return point_check_unambiguous(&point, text, last_lsn, &err) == STATUS_INVALID;
}

static void a_bare_time_is_refused_once_the_log_has_that_lsn(void **state) {
    (void)state;
    assert_false(is_ambiguous("1772370000", 1772369999));
    assert_true(is_ambiguous("1772370000", 1772370000));
    assert_false(is_ambiguous("@1772370000", 1772370000));
    assert_false(is_ambiguous("lsn:1772370000", 1772370000));
}

static void impossible_points_are_refused(void **state) {
    (void)state;
    const char *texts[] = {"",
                           "-1",
                           "soon",
                           "10 minutes",
                           "ago",
                           "3 months ago",
                           "999999 weeks ago",
                           "2026-02-30",
                           "2026-13-01",
                           "2026-03-01T",
                           "25:00",
                           "14:60",
                           "2026-03-29 02:30",
                           "14:05+25",
                           "14:05 EST",
                           "@",
                           "lsn:1.5",
                           "18446744073709551616",
                           "@999999999999999"};
    for (size_t i = 0; i < COUNT_OF(texts); i++) {
        struct point point;
        struct error err;
        if (point_parse(texts[i], NOW_MS, &point, &err) != STATUS_INVALID)
            fail_msg("'%s' was taken", texts[i]);
    }
}

static void figures_are_short_and_round_into_the_next_unit(void **state) {
    (void)state;
    assert_string_equal(format_size(999).text, "999 B");
    assert_string_equal(format_size(999999).text, "1.0 MB");
    assert_string_equal(format_size(UINT64_MAX).text, "18.4 EB");
    assert_string_equal(format_count(100).text, "100");
    assert_string_equal(format_count(UINT64_MAX).text, "18,446,744,073,709,551,615");
    assert_string_equal(format_duration(3450000).text, "3.4 s");
    assert_string_equal(format_duration(7500000000).text, "2 h 5 min");
}

static void bytes_stay_text_on_a_terminal_and_in_json(void **state) {
    (void)state;
    struct slice bytes = SLICE("\"\\\033\0\303\251\302\233\377\355\240\200\342");
    struct json json = {0};
    text_append_printable(&json.text, bytes);
    assert_string_equal(buffer_string(&json.text),
                        "\"\\\\x1b\\x00\303\251\\xc2\\x9b\\xff\\xed\\xa0\\x80\\xe2");
    json.text.size = 0;
    json_begin_object(&json, NULL);
    json_begin_array(&json, "a");
    json_bytes(&json, NULL, slice_prefix(bytes, 8));
    json_bytes(&json, NULL, slice_after(bytes, 8));
    json_text(&json, NULL, NULL);
    json_end_array(&json);
    json_integer(&json, "b", -1);
    json_end_object(&json);
    assert_string_equal(
        buffer_string(&json.text),
        "{\"a\":[\"\\\"\\\\\\u001b\\u0000\303\251\\u009b\",{\"base64\":\"/+2ggOI=\"},null],"
        "\"b\":-1}");
    buffer_free(&json.text);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(times_are_read_as_people_type_them),
        cmocka_unit_test(numbers_far_from_the_present_are_lsns),
        cmocka_unit_test(a_bare_time_is_refused_once_the_log_has_that_lsn),
        cmocka_unit_test(impossible_points_are_refused),
        cmocka_unit_test(figures_are_short_and_round_into_the_next_unit),
        cmocka_unit_test(bytes_stay_text_on_a_terminal_and_in_json),
    };
    return cmocka_run_group_tests(tests, use_central_european_time, NULL);
}
