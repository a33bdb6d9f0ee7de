#include "engine/struct/bitfield.h"

#include "tests/unit/support/unit.h"

static enum bitfield_error decode_get(const char *type, const char *offset) {
    const struct slice words[] = {SLICE("GET"), slice_of(type), slice_of(offset)};
    struct bitfield_op op;
    return bitfield_decode(words, 3, 512 * MIB, &(struct bitfield_program){.ops = &op});
}

static void types_and_offsets_end_at_their_limits(void **state) {
    (void)state;
    assert_int_equal(decode_get("i64", "4294967295"), BITFIELD_OK);
    assert_int_equal(decode_get("u8", "#536870911"), BITFIELD_OK);
    assert_int_equal(decode_get("u64", "0"), BITFIELD_BAD_TYPE);
    assert_int_equal(decode_get("i0", "0"), BITFIELD_BAD_TYPE);
    assert_int_equal(decode_get("I8", "0"), BITFIELD_BAD_TYPE);
    assert_int_equal(decode_get("u8", "4294967296"), BITFIELD_BAD_OFFSET);
    assert_int_equal(decode_get("u8", "#536870912"), BITFIELD_BAD_OFFSET);
    assert_int_equal(decode_get("u8", "#2305843009213693952"), BITFIELD_BAD_OFFSET);
}

static struct bitfield_result run(struct bitfield_op op, enum bitfield_action action,
                                  enum bitfield_overflow overflow, int64_t operand,
                                  uint8_t *window) {
    op.action = action;
    op.overflow = overflow;
    op.operand = operand;
    return bitfield_execute(&op, window);
}

static void check_both_ends(struct bitfield_op op) {
    int64_t max = INT64_MAX >> (63 + op.is_signed - op.width), min = op.is_signed ? -max - 1 : 0;
    uint8_t window[BITFIELD_MAX_SPAN], original[BITFIELD_MAX_SPAN];
    memset(original, 0xa5, sizeof original);
    memcpy(window, original, sizeof window);

    int64_t old = run(op, BITFIELD_SET, BITFIELD_FAIL, max, window).value;
    assert_true(run(op, BITFIELD_INCRBY, BITFIELD_FAIL, 1, window).refused);
    assert_int_equal(run(op, BITFIELD_INCRBY, BITFIELD_SAT, INT64_MAX, window).value, max);
    assert_int_equal(run(op, BITFIELD_INCRBY, BITFIELD_WRAP, 1, window).value, min);
    assert_true(run(op, BITFIELD_INCRBY, BITFIELD_FAIL, -1, window).refused);
    assert_int_equal(run(op, BITFIELD_INCRBY, BITFIELD_SAT, INT64_MIN, window).value, min);
    assert_int_equal(run(op, BITFIELD_INCRBY, BITFIELD_WRAP, -1, window).value, max);
    assert_int_equal(run(op, BITFIELD_SET, BITFIELD_FAIL, old, window).value, max);
    assert_memory_equal(window, original, sizeof window);
}

static void every_field_overflows_at_its_ends_and_spares_its_neighbours(void **state) {
    (void)state;
    for (uint8_t width = 1; width <= 64; width++) {
        for (uint64_t offset = 0; offset < 8; offset++) {
            struct bitfield_op op = {.width = width, .bit_offset = offset};
            if (width < 64) check_both_ends(op);
            op.is_signed = true;
            check_both_ends(op);
        }
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(types_and_offsets_end_at_their_limits),
        cmocka_unit_test(every_field_overflows_at_its_ends_and_spares_its_neighbours),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
