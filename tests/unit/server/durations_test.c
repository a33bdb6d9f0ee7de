#include "server/core/durations.h"

#include "base/random.h"
#include "tests/unit/support/unit.h"

static void percentile_of_one_time_is_at_most_a_sixteenth_above_it(void **state) {
    (void)state;
    struct random random = unit_random();
    for (int i = 0; i < 2000; i++) {
        uint64_t ns = random_next(&random) >> (64 - DURATION_BITS + random_below(&random, 40));
        struct durations d = {0};
        d.counts[durations_bucket(ns)]++;
        assert_in_range(durations_percentile_ns(&d, 50), ns, ns + ns / 16);
        for (unsigned bits = 0; bits <= DURATION_BITS; bits += 5)
            assert_int_equal(durations_count_below(&d, bits), ns >> bits == 0);
    }
}

static void percentiles_go_by_rank_and_nothing_is_too_long_to_count(void **state) {
    (void)state;
    struct durations d = {0};
    d.counts[durations_bucket(7)] = 98;
    d.counts[durations_bucket(1023)] = 1;
    d.counts[durations_bucket(UINT64_MAX)] = 1;
    assert_int_equal(durations_percentile_ns(&d, 0), 7);
    assert_int_equal(durations_percentile_ns(&d, 98), 7);
    assert_int_equal(durations_percentile_ns(&d, 99), 1023);
    assert_int_equal(durations_percentile_ns(&d, 100), ((uint64_t)1 << DURATION_BITS) - 1);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(percentile_of_one_time_is_at_most_a_sixteenth_above_it),
        cmocka_unit_test(percentiles_go_by_rank_and_nothing_is_too_long_to_count),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
