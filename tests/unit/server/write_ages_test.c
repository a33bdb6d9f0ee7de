#include "tests/unit/support/unit.h"

#include "server/core/write_ages.h"

static const int64_t second_us = LAG_STEP_US;

static void note(struct write_ages *a, uint64_t lsn, uint64_t committed_lsn, int64_t now_us) {
    write_ages_note(a, (struct write_progress){lsn, lsn, committed_lsn}, now_us);
}

static void each_round_counts_from_its_end_to_its_commit(void **state) {
    (void)state;
    struct write_ages a = {0};
    note(&a, 5, 0, 1000);
    note(&a, 9, 0, 1150);
    assert_int_equal(write_ages_uncommitted_us(&a, 1200), 200);
    note(&a, 9, 8, 1250);
    assert_int_equal(write_ages_uncommitted_us(&a, 1250), 100);
    note(&a, 9, 9, 60 * second_us + 1150);
    assert_int_equal(write_ages_uncommitted_us(&a, 61 * second_us), 0);
    assert_int_equal(a.commits.counts[1], 1); /* A bound belongs to the bucket below it. */
    assert_int_equal(a.commits.counts[HISTOGRAM_BOUNDS], 1);
    assert_int_equal(a.commits.sum_us, 60 * second_us + 250);
}

static void a_long_stall_keeps_its_age_while_lag_forgets_the_oldest(void **state) {
    (void)state;
    enum { LAST = 3 * WRITE_MARKS };
    struct write_ages a = {0};
    for (int64_t i = 1; i <= LAST; i++) note(&a, (uint64_t)i, 0, i * second_us);
    int64_t now_us = (LAST + 1) * second_us;
    assert_int_equal(write_ages_uncommitted_us(&a, now_us), LAST * second_us);
    assert_int_equal(write_ages_lag_us(&a, LAST, now_us), 0);
    assert_int_equal(write_ages_lag_us(&a, LAST - 7, now_us), 7 * second_us);
    assert_int_equal(write_ages_lag_us(&a, 0, now_us), WRITE_MARKS * second_us);

    note(&a, 2, 2, now_us); /* The data was replaced. */
    assert_int_equal(write_ages_uncommitted_us(&a, now_us), 0);
    assert_int_equal(write_ages_lag_us(&a, 2, now_us), 0);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_round_counts_from_its_end_to_its_commit),
        cmocka_unit_test(a_long_stall_keeps_its_age_while_lag_forgets_the_oldest),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
