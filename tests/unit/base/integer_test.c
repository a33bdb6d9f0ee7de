#include "base/integer.h"

#include <inttypes.h>
#include <stdio.h>

#include "tests/unit/support/unit.h"

enum { UNTOUCHED = 0xee, ROOM = 2 * INTEGER_TEXT_SIZE };

static void assert_stored(const uint8_t *room, const uint8_t *end, const char *expected) {
    assert_slice_equal(slice_make(room, (size_t)(end - room)), slice_of(expected));
    size_t reach = MAX(strlen(expected), (size_t)8 + (expected[0] == '-'));
    for (size_t i = reach; i < ROOM; i++) assert_int_equal(room[i], UNTOUCHED);
}

static void check_number(uint64_t value) {
    uint8_t room[ROOM];
    char expected[ROOM];
    assert_true(snprintf(expected, sizeof expected, "%" PRIu64, value) > 0);
    assert_stored(room, store_uint64(memset(room, UNTOUCHED, ROOM), value), expected);
    assert_true(snprintf(expected, sizeof expected, "%" PRId64, (int64_t)-value) > 0);
    assert_stored(room, store_int64(memset(room, UNTOUCHED, ROOM), (int64_t)-value), expected);
}

static void integers_print_as_the_c_library_does_and_stay_in_their_room(void **state) {
    (void)state;
    uint64_t power_of_ten = 1;
    for (int digits = 1; digits <= INTEGER_TEXT_SIZE; digits++, power_of_ten *= 10) {
        check_number(power_of_ten - 1);
        check_number(power_of_ten);
    }
    for (uint64_t i = 0; i < 10000; i++) check_number(i * 10001); /* all that each half can be */
    struct random random = unit_random();
    for (int shift = 0; shift < 64; shift++) {
        check_number(UINT64_MAX >> shift);
        check_number((uint64_t)1 << shift);
        for (int i = 0; i < 200; i++) check_number(random_next(&random) >> shift);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(integers_print_as_the_c_library_does_and_stay_in_their_room),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
