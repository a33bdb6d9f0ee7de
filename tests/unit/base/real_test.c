#include "base/real.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "tests/unit/support/unit.h"

static void scores_print_as_redis_prints_them(void **state) {
    (void)state;
    static const char *const texts[] = {"0",
                                        "-0",
                                        "inf",
                                        "-inf",
                                        "1.5",
                                        "1.000001",
                                        "-19.99",
                                        "999999999.999999",
                                        "1.0000001",
                                        "1000000000.5",
                                        "-0.1",
                                        "1000000000000000000",
                                        "4611686018427387904",
                                        "4611686018427389000",
                                        "9e+18",
                                        "123456789012345690000000",
                                        "0.000001",
                                        "1e-7",
                                        "1.5e-6",
                                        "1.234e-4",
                                        "1.234e-5",
                                        "0.0012345678",
                                        "1.5e+105",
                                        "5e-324",
                                        "1.7976931348623157e+308"};
    struct double_text room;
    for (size_t i = 0; i < COUNT_OF(texts); i++)
        assert_slice_equal(double_text(&room, strtod(texts[i], NULL)), slice_of(texts[i]));
    assert_slice_equal(double_text(&room, 1e23), SLICE("99999999999999990000000"));
}

static void every_double_reads_back_the_same(void **state) {
    (void)state;
    struct random random = unit_random();
    for (int i = 0; i < 100000; i++) {
        double value = double_from_bits(random_next(&random)), read;
        struct double_text room;
        assert_int_equal(parse_double(double_text(&room, value), &read), !isnan(value));
        if (!isnan(value)) assert_int_equal(double_to_bits(read), double_to_bits(value));
    }
}

static void prices_print_as_typed_and_their_neighbours_read_back(void **state) {
    (void)state;
    struct random random = unit_random();
    for (int i = 0; i < 100000; i++) {
        double whole = (double)(1 + random_below(&random, 1U << random_below(&random, 30)));
        char text[32];
        int size = snprintf(text, sizeof text, "%.0f.%06u", whole,
                            (unsigned)(1 + random_below(&random, 999999)));
        while (text[size - 1] == '0') text[--size] = 0;
        double price = strtod(text, NULL), read;
        struct double_text room;
        struct slice printed = double_text(&room, price); /* Grisu2 may not find the fewest. */
        if (printed.size < 16) assert_slice_equal(printed, slice_of(text));
        const double values[] = {price, nextafter(price, 0), nextafter(price, INFINITY),
                                 nextafter(whole, 0), nextafter(whole, INFINITY)};
        for (size_t j = 0; j < COUNT_OF(values); j++)
            assert_true(parse_double(double_text(&room, values[j]), &read) && read == values[j]);
    }
}

static void short_decimals_round_as_the_c_library_does(void **state) {
    (void)state;
    struct random random = unit_random();
    for (int i = 0; i < 100000; i++) {
        char text[24] = {0};
        size_t size = 2 + random_below(&random, 20);
        for (size_t j = 0; j < size; j++) text[j] = (char)('0' + random_below(&random, 10));
        text[random_below(&random, size)] = '.';
        double value;
        long double long_value;
        assert_true(parse_double(slice_of(text), &value) && value == strtod(text, NULL));
        assert_true(parse_long_double(slice_of(text), &long_value));
        assert_true(long_value == strtold(text, NULL));
    }
}

static void malformed_numbers_are_refused(void **state) {
    (void)state;
    const struct slice texts[] = {SLICE(""),    SLICE(" 1"),     SLICE("1 "),     SLICE("."),
                                  SLICE("-"),   SLICE("1e"),     SLICE("1.2.3"),  SLICE("nan"),
                                  SLICE("1\0"), SLICE("1e5000"), SLICE("1e-5000")};
    double value;
    long double long_value;
    for (size_t i = 0; i < COUNT_OF(texts); i++) {
        assert_false(parse_double(texts[i], &value));
        assert_false(parse_long_double(texts[i], &long_value));
    }
}

static void bounds_are_read_more_loosely(void **state) {
    (void)state;
    double value;
    assert_true(parse_double_loosely(SLICE(""), &value) && value == 0);
    assert_true(parse_double_loosely(SLICE(" 1\0a"), &value) && value == 1);
    assert_true(parse_double_loosely(SLICE("1e400"), &value) && value == INFINITY);
    assert_false(parse_double_loosely(SLICE("1 "), &value));
    assert_false(parse_double_loosely(SLICE("nan"), &value));
}

static void long_doubles_print_without_exponent_or_trailing_zeros(void **state) {
    (void)state;
    const long double values[] = {100, 19.99L + 0.01L, 1e-7L, -1e-20L, 1e21L, -10.5L};
    struct buffer text = {0};
    for (size_t i = 0; i < COUNT_OF(values); i++) {
        buffer_append_long_double(&text, values[i]);
        buffer_append_u8(&text, ' ');
    }
    assert_string_equal(buffer_string(&text), "100 20 0.0000001 0 1000000000000000000000 -10.5 ");
    buffer_free(&text);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(scores_print_as_redis_prints_them),
        cmocka_unit_test(every_double_reads_back_the_same),
        cmocka_unit_test(prices_print_as_typed_and_their_neighbours_read_back),
        cmocka_unit_test(short_decimals_round_as_the_c_library_does),
        cmocka_unit_test(malformed_numbers_are_refused),
        cmocka_unit_test(bounds_are_read_more_loosely),
        cmocka_unit_test(long_doubles_print_without_exponent_or_trailing_zeros),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
