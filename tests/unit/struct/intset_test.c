#include "engine/struct/intset.h"

#include "base/data.h"
#include "tests/unit/support/unit.h"

enum { UNIVERSE = 1200 };

/* Ascending values, in thirds that need 2, 4 and 8 bytes and are alike in their low 16 bits. */
static int64_t value_of(size_t number) {
    static const int64_t bases[] = {0, 1 << 20, (int64_t)1 << 40};
    return bases[number / (UNIVERSE / 3)] + (int64_t)(number % (UNIVERSE / 3)) - 200;
}

static void bytes_are_those_that_redis_writes(void **state) {
    (void)state;
    struct intset *set = intset_new();
    assert_true(intset_add(&set, 5));
    assert_true(intset_add(&set, -2));
    assert_slice_equal(intset_bytes(set), SLICE("\2\0\0\0\2\0\0\0\xfe\xff\5\0"));
    assert_true(intset_add(&set, -32769));
    assert_slice_equal(intset_bytes(set),
                       SLICE("\4\0\0\0\3\0\0\0\xff\x7f\xff\xff\xfe\xff\xff\xff\5\0\0\0"));
    data_free(set);
}

static void edits_match_an_array_of_flags(void **state) {
    (void)state;
    struct random random = unit_random();
    struct intset *set = intset_new();
    bool present[UNIVERSE] = {0};
    for (size_t step = 0; step < 20000; step++) {
        size_t number = random_below(&random, MIN(step / 4 + 1, UNIVERSE));
        bool add = random_one_in(&random, step < 10000 ? 2 : 20);
        assert_int_equal(intset_contains(set, value_of(number)), present[number]);
        assert_int_equal((add ? intset_add : intset_remove)(&set, value_of(number)),
                         add != present[number]);
        present[number] = add;
        assert_int_equal(data_size(set), mem_good_size(intset_bytes(set).size));
    }
    size_t index = 0;
    for (size_t number = 0; number < UNIVERSE; number++)
        if (present[number]) assert_int_equal(intset_get(set, index++), value_of(number));
    assert_int_equal(intset_count(set), index);
    data_free(set);
}

static struct intset *any_set(struct random *random) {
    struct intset *set = intset_new();
    size_t range = (1 + random_below(random, 3)) * UNIVERSE / 3;
    for (size_t n = random_below(random, (uint64_t)2 << random_below(random, 10)); n > 0; n--)
        intset_add(&set, value_of(random_below(random, range)));
    return set;
}

static void both_intersections_have_exactly_the_shared_members(void **state) {
    (void)state;
    struct random random = unit_random();
    for (int trial = 0; trial < 1000; trial++) {
        struct intset *a = any_set(&random), *b = any_set(&random);
        struct intset *fast = intset_intersect(a, b), *portable = intset_intersect_portable(a, b);
        assert_slice_equal(intset_bytes(fast), intset_bytes(portable));
        size_t shared = 0;
        for (size_t i = 0; i < intset_count(a); i++)
            if (intset_contains(b, intset_get(a, i)))
                assert_int_equal(intset_get(fast, shared++), intset_get(a, i));
        assert_int_equal(intset_count(fast), shared);
        data_free(a);
        data_free(b);
        data_free(fast);
        data_free(portable);
    }
}

static void damaged_bytes_are_refused(void **state) {
    (void)state;
    assert_non_null(intset_view(SLICE("\2\0\0\0\2\0\0\0\1\0\2\0")));
    assert_null(intset_view(SLICE("\2\0\0\0\0\0\0")));
    assert_null(intset_view(SLICE("\1\0\0\0\2\0\0\0\1\2")));
    assert_null(intset_view(SLICE("\2\0\0\0\2\0\0\x80\1\0\2\0")));
    assert_null(intset_view(SLICE("\2\0\0\0\2\0\0\0\1\0\1\0")));
    assert_null(intset_view(SLICE("\2\0\0\0\2\0\0\0\1\0\xff\xff")));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(bytes_are_those_that_redis_writes),
        cmocka_unit_test(edits_match_an_array_of_flags),
        cmocka_unit_test(both_intersections_have_exactly_the_shared_members),
        cmocka_unit_test(damaged_bytes_are_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
