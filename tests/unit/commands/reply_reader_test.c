#include "tests/unit/support/unit.h"

#include <math.h>

#include "engine/client/reply_reader.h"

static struct reply_item next(struct cursor *in, enum reply_kind kind) {
    struct reply_item item;
    assert_true(reply_read(in, &item));
    assert_int_equal(item.kind, kind);
    return item;
}

static void every_kind_is_read(void **state) {
    (void)state;
    struct cursor in = cursor_over(SLICE("%2\r\n~1\r\n>1\r\n*0\r\n+OK\r\n-ERR x\r\n:-5\r\n#t\r\n"
                                         ",-inf\r\n,nan\r\n$3\r\na\r\n\r\n=6\r\ntxt:hi\r\n(12\r\n"
                                         "_\r\n$-1\r\n*-1\r\n"));
    assert_int_equal(next(&in, REPLY_KIND_MAP).count, 4);
    assert_int_equal(next(&in, REPLY_KIND_SET).count, 1);
    assert_int_equal(next(&in, REPLY_KIND_PUSH).count, 1);
    assert_int_equal(next(&in, REPLY_KIND_ARRAY).count, 0);
    assert_slice_equal(next(&in, REPLY_KIND_STATUS).text, SLICE("OK"));
    assert_slice_equal(next(&in, REPLY_KIND_ERROR).text, SLICE("ERR x"));
    assert_int_equal(next(&in, REPLY_KIND_INTEGER).integer, -5);
    assert_int_equal(next(&in, REPLY_KIND_BOOLEAN).integer, 1);
    assert_true(next(&in, REPLY_KIND_DOUBLE).real == -INFINITY);
    assert_true(isnan(next(&in, REPLY_KIND_DOUBLE).real));
    assert_slice_equal(next(&in, REPLY_KIND_BULK).text, SLICE("a\r\n"));
    assert_slice_equal(next(&in, REPLY_KIND_VERBATIM).text, SLICE("hi"));
    assert_slice_equal(next(&in, REPLY_KIND_BIG_NUMBER).text, SLICE("12"));
    for (int i = 0; i < 3; i++) next(&in, REPLY_KIND_NULL);
    assert_true(cursor_finished(&in));
}

static void malformed_replies_fail_the_cursor(void **state) {
    (void)state;
    const char *texts[] = {
        "",        "+OK",           "+OK\r",       "?\r\n",         ":x\r\n",
        "#x\r\n",  ",x\r\n",        "_x\r\n",      "$2\r\nabc\r\n", "$9\r\nabc\r\n",
        "$-2\r\n", "=3\r\ntxt\r\n", "*2\r\n_\r\n", "%-1\r\n",       "%9223372036854775807\r\n"};
    for (size_t i = 0; i < COUNT_OF(texts); i++) {
        struct cursor in = cursor_over(slice_of(texts[i]));
        struct reply_item item;
        assert_false(reply_read(&in, &item));
        assert_true(in.failed);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_kind_is_read),
        cmocka_unit_test(malformed_replies_fail_the_cursor),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
