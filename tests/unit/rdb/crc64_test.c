#include "engine/rdb/crc64.h"
#include "tests/unit/support/unit.h"

static void known_text_has_the_published_sum(void **state) {
    (void)state;
    assert_int_equal(crc64_update(0, SLICE("123456789")), 0xe9c6d914c4b8d9ca);
}

static void sum_is_the_same_whole_or_a_byte_at_a_time(void **state) {
    (void)state;
    struct random random = unit_random();
    uint8_t bytes[700];
    random_fill(&random, bytes, sizeof bytes);
    uint64_t start = random_next(&random), crc = start;
    for (size_t size = 0; size < sizeof bytes; size++) {
        assert_int_equal(crc64_update(start, slice_make(bytes, size)), crc);
        crc = crc64_update(crc, slice_make(bytes + size, 1));
    }
}

static void zeros_can_be_skipped(void **state) {
    (void)state;
    static const uint8_t zeros[5000];
    for (size_t count = 0; count < sizeof zeros; count += 1 + count / 3)
        assert_int_equal(crc64_update_zeros(77, count), crc64_update(77, slice_make(zeros, count)));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(known_text_has_the_published_sum),
        cmocka_unit_test(sum_is_the_same_whole_or_a_byte_at_a_time),
        cmocka_unit_test(zeros_can_be_skipped),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
