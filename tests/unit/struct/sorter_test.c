#include "engine/struct/sorter.h"

#include <math.h>

#include "base/integer.h"
#include "tests/unit/support/unit.h"

static void check_order(struct sorter *s, const char *expected) {
    sorter_sort(s, SIZE_MAX);
    assert_int_equal(sorter_count(s), strlen(expected));
    for (size_t i = 0; expected[i]; i++)
        assert_slice_equal(sorter_get(s, i), slice_make(&expected[i], 1));
    sorter_free(s);
}

static void equal_numbers_are_ordered_by_text_and_both_zeros_are_equal(void **state) {
    (void)state;
    static const double weights[] = {INFINITY, 0.0, -0.0, -1.5, 1e-320, -INFINITY, -2};
    struct sorter s = {0};
    for (size_t i = 0; i < COUNT_OF(weights); i++)
        sorter_add_by_number(&s, slice_make(&"abcdefg"[i], 1), weights[i]);
    check_order(&s, "fgdbcea");
}

static void equal_texts_keep_their_order_in_both_directions(void **state) {
    (void)state;
    const struct slice *weights[] = {&SLICE("same start 2"), &SLICE(""),
                                     &SLICE("same start 1"), NULL,
                                     &SLICE("same start 2"), &SLICE("\0")};
    for (int descending = 0; descending < 2; descending++) {
        struct sorter s = {.descending = descending};
        for (size_t i = 0; i < COUNT_OF(weights); i++)
            sorter_add_by_text(&s, slice_make(&"abcdef"[i], 1), weights[i]);
        check_order(&s, descending ? "aecfbd" : "dbfcae");
    }
}

static void a_partial_sort_gives_the_least_of_a_shuffle(void **state) {
    (void)state;
    enum { PRIME = 211 };
    struct random random = unit_random();
    struct integer_text digits;
    for (size_t wanted = 0; wanted <= PRIME; wanted++) {
        struct sorter s = {0};
        int64_t step = 1 + (int64_t)random_below(&random, PRIME - 1);
        for (int64_t i = 1; i <= PRIME; i++) {
            int64_t number = i * step % PRIME;
            sorter_add_by_number(&s, integer_text(&digits, number), (double)number);
        }
        sorter_sort(&s, wanted);
        assert_int_equal(sorter_count(&s), wanted);
        for (size_t i = 0; i < wanted; i++)
            assert_slice_equal(sorter_get(&s, i), integer_text(&digits, (int64_t)i));
        sorter_free(&s);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(equal_numbers_are_ordered_by_text_and_both_zeros_are_equal),
        cmocka_unit_test(equal_texts_keep_their_order_in_both_directions),
        cmocka_unit_test(a_partial_sort_gives_the_least_of_a_shuffle),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
