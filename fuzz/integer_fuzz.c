/* Decimal integers, against the C library. */
#include <inttypes.h>
#include <stdlib.h>

#include "base/buffer.h"
#include "base/integer.h"
#include "fuzz/harness.h"

static void check_signed(struct slice input, const char *text) {
    int64_t expected = strtoll(text, NULL, 10), value;
    struct buffer canonical = {0};
    buffer_printf(&canonical, "%" PRId64, expected);
    struct integer_text room;
    FUZZ_CHECK(slice_equal(integer_text(&room, expected), buffer_slice(&canonical)));

    bool parsed = parse_int64(input, &value);
    FUZZ_CHECK(parsed == slice_equal(input, buffer_slice(&canonical)));
    FUZZ_CHECK(!parsed || value == expected);
    buffer_free(&canonical);
}

static void check_unsigned(struct slice input, const char *text) {
    uint64_t value;
    if (!parse_uint64(input, &value)) return;
    FUZZ_CHECK(input.size > 0 && strspn(text, "0123456789") == input.size);
    FUZZ_CHECK(value == strtoull(text, NULL, 10));
}

void fuzz_one(struct slice input) {
    struct buffer text = {0};
    buffer_append(&text, input);
    check_signed(input, buffer_string(&text));
    check_unsigned(input, buffer_string(&text));
    buffer_free(&text);
}

void fuzz_describe(struct fuzz_plan *plan) {
    static const char *const seeds[] = {
        "0", "-0", "007", "9223372036854775807", "-9223372036854775808", "18446744073709551615"};
    fuzz_target(plan, "base/integer.c");
    fuzz_max_size(plan, 32);
    for (size_t i = 0; i < COUNT_OF(seeds); i++) fuzz_seed(plan, slice_of(seeds[i]));
}
