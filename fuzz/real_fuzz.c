/* Floating-point text: the quick paths against the C library, and printing against reading. */
#include <math.h>
#include <stdlib.h>

#include "base/real.h"
#include "fuzz/harness.h"

static void check_reading(struct slice input, const char *text) {
    char *end;
    double expected = strtod(text, &end), value;
    bool loose = parse_double_loosely(input, &value);
    FUZZ_CHECK(loose == (*end == '\0' && !isnan(expected)));
    FUZZ_CHECK(!loose || double_to_bits(value) == double_to_bits(expected));
    if (parse_double(input, &value))
        FUZZ_CHECK(loose && end == text + input.size && value == expected);
    long double long_value;
    if (parse_long_double(input, &long_value))
        FUZZ_CHECK(long_value == strtold(text, &end) && end == text + input.size);
}

static void check_printing(double value) {
    struct double_text room;
    double read;
    FUZZ_CHECK(parse_double(double_text(&room, value), &read) == !isnan(value));
    FUZZ_CHECK(isnan(value) || double_to_bits(read) == double_to_bits(value));
}

void fuzz_one(struct slice input) {
    struct buffer text = {0};
    buffer_append(&text, input);
    check_reading(input, buffer_string(&text));
    check_printing(strtod(buffer_string(&text), NULL));
    if (input.size >= sizeof(double)) check_printing(double_from_bits(load_le(input.data, 8)));
    buffer_free(&text);
}

void fuzz_describe(struct fuzz_plan *plan) {
    static const char *const seeds[] = {
        "-0", ".5", "9007199254740993", "0.0012345678", "1e23", "5e-324", "-inf", "0x1p3", " 1"};
    fuzz_target(plan, "base/real.c");
    fuzz_target(plan, "base/real_print.c");
    fuzz_max_size(plan, 80);
    for (size_t i = 0; i < COUNT_OF(seeds); i++) fuzz_seed(plan, slice_of(seeds[i]));
}
