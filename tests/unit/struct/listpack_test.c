#include "engine/struct/listpack.h"

#include "base/buffer.h"
#include "base/data.h"
#include "tests/unit/support/unit.h"

static void append(struct listpack **lp, struct slice text) {
    struct element e = element_of(text);
    listpack_append(lp, &e, 1);
}

static void bytes_are_those_that_redis_writes(void **state) {
    (void)state;
    static const char *const texts[] = {"a",    "",      "127",     "128",        "-1",
                                        "4096", "32768", "8388608", "2147483648", "007"};
    struct listpack *lp = listpack_new();
    for (size_t i = 0; i < COUNT_OF(texts); i++) append(&lp, slice_of(texts[i]));
    assert_slice_equal(listpack_bytes(lp),
                       SLICE("\x32\x00\x00\x00\x0a\x00\x81\x61\x02\x80\x01\x7f\x01\xc0"
                             "\x80\x02\xdf\xff\x02\xf1\x00\x10\x03\xf2\x00\x80\x00\x04"
                             "\xf3\x00\x00\x80\x00\x05\xf4\x00\x00\x00\x80\x00\x00\x00"
                             "\x00\x09\x83\x30\x30\x37\x04\xff"));
    assert_ptr_equal(listpack_view(listpack_bytes(lp)), lp);
    data_free(lp);
}

static void integers_at_each_border_come_back(void **state) {
    (void)state;
    struct listpack *lp = listpack_new();
    for (unsigned i = 0; i < 64 * 4; i++) {
        uint64_t magnitude = ((uint64_t)1 << i / 4) - i % 2;
        struct element e = element_of_integer((int64_t)(i & 2 ? ~magnitude : magnitude));
        size_t at = listpack_end(lp);
        listpack_append(&lp, &e, 1);
        assert_int_equal(listpack_get(lp, at).integer, e.integer);
        assert_true(element_equal(listpack_get(lp, listpack_find(lp, e, 1)), e));
    }
    assert_non_null(listpack_view(listpack_bytes(lp)));
    data_free(lp);
}

static void strings_at_each_border_are_found_and_walked_both_ways(void **state) {
    (void)state;
    static const size_t sizes[] = {0,   1,   3,    4,    7,     8,     63,      64,
                                   125, 126, 4095, 4096, 16378, 16379, 2097146, 2097147};
    static const size_t overheads[] = {2, 2, 2, 2, 2, 2, 2, 3, 3, 4, 4, 7, 7, 8, 8, 9};
    struct random random = unit_random();
    struct buffer text = {0};
    buffer_append_u8(&text, 'x');
    random_fill(&random, buffer_extend(&text, 3 * MIB), 3 * MIB);
    struct listpack *lp = listpack_new();
    for (size_t i = 0; i < COUNT_OF(sizes); i++) {
        struct element e = element_of(slice_make(text.data, sizes[i]));
        size_t at = listpack_end(lp);
        assert_int_equal(listpack_find(lp, e, 1), 0);
        listpack_append(&lp, &e, 1);
        assert_int_equal(listpack_find(lp, e, 1), at);
        assert_int_equal(listpack_next(lp, at), at + sizes[i] + overheads[i]);
        assert_int_equal(listpack_previous(lp, listpack_end(lp)), at);
    }
    assert_non_null(listpack_view(listpack_bytes(lp)));
    data_free(lp);
    buffer_free(&text);
}

static void find_with_a_stride_passes_over_values(void **state) {
    (void)state;
    static const char *const pairs[] = {"a", "b", "1 same ending", "7", "2 same ending", "c"};
    struct listpack *lp = listpack_new();
    for (size_t i = 0; i < COUNT_OF(pairs); i++) append(&lp, slice_of(pairs[i]));
    for (size_t i = 0; i < COUNT_OF(pairs); i++)
        assert_int_equal(listpack_find(lp, element_of(slice_of(pairs[i])), 2),
                         i % 2 ? 0 : listpack_seek(lp, i));
    data_free(lp);
}

static void count_is_right_beyond_what_the_header_holds(void **state) {
    (void)state;
    struct listpack *lp = listpack_new();
    struct element *zeros = data_zalloc(70000 * sizeof *zeros);
    listpack_append(&lp, zeros, 70000);
    assert_int_equal(listpack_count(lp), 70000);
    assert_int_equal(listpack_seek(lp, 70000), listpack_end(lp));
    assert_non_null(listpack_view(listpack_bytes(lp)));

    listpack_delete(&lp, LISTPACK_FIRST, 69990);
    assert_int_equal(listpack_bytes(lp).data[4], 10);
    assert_int_equal(data_size(lp), mem_good_size(listpack_size(lp)));
    data_free(zeros);
    data_free(lp);
}

static void damaged_and_overlong_forms_are_refused(void **state) {
    (void)state;
    const struct slice cases[] = {
        SLICE("\x06\0\0\0\0\xff"),                         /* no room for the header */
        SLICE("\x08\0\0\0\0\0\xff"),                       /* wrong size */
        SLICE("\x07\0\0\0\0\0\xfe"),                       /* wrong terminator */
        SLICE("\x07\0\0\0\x01\0\xff"),                     /* wrong count */
        SLICE("\x09\0\0\0\x01\0\x05\x02\xff"),             /* wrong trailer */
        SLICE("\x09\0\0\0\x01\0\xf5\x01\xff"),             /* unknown tag */
        SLICE("\x0c\0\0\0\x01\0\xf0\xff\xff\xff\xff\xff"), /* a string past the end */
        SLICE("\x0a\0\0\0\x01\0\xc0\x05\x02\xff"),         /* 5 in 13 bits */
        SLICE("\x0a\0\0\0\x01\0\x81\x35\x02\xff"),         /* 5 as a string */
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) assert_null(listpack_view(cases[i]));
    assert_non_null(listpack_view(SLICE("\x09\0\0\0\x01\0\x05\x01\xff")));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(bytes_are_those_that_redis_writes),
        cmocka_unit_test(integers_at_each_border_come_back),
        cmocka_unit_test(strings_at_each_border_are_found_and_walked_both_ways),
        cmocka_unit_test(find_with_a_stride_passes_over_values),
        cmocka_unit_test(count_is_right_beyond_what_the_header_holds),
        cmocka_unit_test(damaged_and_overlong_forms_are_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
