#include "engine/struct/paged_string.h"

#include <pthread.h>

#include "base/alloc.h"
#include "tests/unit/support/unit.h"

enum { PAGE = PAGED_STRING_PAGE_SIZE, MODEL_SIZE = 300 * PAGE };

static void assert_holds(const struct paged_string *s, struct slice expected) {
    assert_int_equal(paged_string_size(s), expected.size);
    uint8_t *bytes = mem_alloc(expected.size + 1);
    paged_string_read(s, 0, bytes, expected.size);
    assert_true(slice_equal(slice_make(bytes, expected.size), expected));
    mem_free(bytes);
    uint64_t ones = 0;
    for (size_t i = 0; i < expected.size; i++) ones += __builtin_popcount(expected.data[i]);
    assert_int_equal(paged_string_count_ones(s, 0, expected.size), ones);
    size_t cut = expected.size / 3;
    assert_int_equal(
        paged_string_count_ones(s, 0, cut) + paged_string_count_ones(s, cut, expected.size), ones);
}

/* Writes noise or zeros to both, and returns where they end. */
static size_t write_at_random(struct random *r, struct paged_string *s, uint8_t *model) {
    size_t size = random_below(r, random_one_in(r, 2) ? 10 : 3 * PAGE);
    size_t offset = random_below(r, MODEL_SIZE - size);
    if (random_one_in(r, 2))
        random_fill(r, model + offset, size);
    else
        memset(model + offset, 0, size);
    paged_string_write(s, offset, slice_make(model + offset, size));
    return offset + size;
}

static void writes_match_a_plain_array_and_spare_copies(void **state) {
    (void)state;
    struct random r = unit_random();
    struct paged_string *s = paged_string_new();
    uint8_t *model = mem_zalloc(MODEL_SIZE);
    uint8_t *before = mem_alloc(MODEL_SIZE);
    size_t size = 0;
    for (int round = 0; round < 20; round++) {
        struct paged_string *copy = paged_string_copy(s);
        struct slice copied = slice_make(memcpy(before, model, size), size);
        for (int i = 0; i < 50; i++) {
            size_t end = write_at_random(&r, s, model);
            size = MAX(size, end);
        }
        assert_holds(s, slice_make(model, size));
        assert_holds(copy, copied);
        paged_string_free(copy);
    }
    paged_string_free(s);
    mem_free(before);
    mem_free(model);
}

static void fifty_bits_over_512_mib_cost_under_a_megabyte(void **state) {
    (void)state;
    struct paged_string *s = paged_string_new();
    paged_string_grow(s, 512 * MIB);
    for (size_t i = 1; i <= 50; i++) paged_string_write(s, i * 10 * MIB + i, SLICE("\x01"));
    assert_in_range(paged_string_memory(s), 50 * PAGE, 400 * KIB);

    size_t runs = 0;
    for (size_t offset = 0; offset < 512 * MIB; runs++)
        offset += paged_string_run(s, offset, 512 * MIB).size;
    assert_int_equal(runs, 50 + 51);
    paged_string_free(s);
}

static void a_cleared_page_becomes_a_hole(void **state) {
    (void)state;
    struct paged_string *s = paged_string_new();
    paged_string_write(s, PAGE - 1, SLICE("ab"));
    paged_string_write(s, PAGE - 1, SLICE("\0\0"));
    struct paged_run run = paged_string_run(s, 0, PAGE + 1);
    assert_null(run.data);
    assert_int_equal(run.size, PAGE + 1);
    assert_in_range(paged_string_memory(s), 1, 100);
    paged_string_free(s);
}

static void *free_string(void *s) {
    paged_string_free(s);
    return NULL;
}

static void a_copy_may_be_freed_on_another_thread_during_writes(void **state) {
    (void)state;
    struct paged_string *s = paged_string_new();
    paged_string_write(s, 0, SLICE("first"));
    for (int i = 0; i < 50; i++) {
        pthread_t thread;
        assert_int_equal(pthread_create(&thread, NULL, free_string, paged_string_copy(s)), 0);
        paged_string_write(s, 0, SLICE("bu"));
        assert_int_equal(pthread_join(thread, NULL), 0);
    }
    assert_holds(s, SLICE("burst"));
    paged_string_free(s);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(writes_match_a_plain_array_and_spare_copies),
        cmocka_unit_test(fifty_bits_over_512_mib_cost_under_a_megabyte),
        cmocka_unit_test(a_cleared_page_becomes_a_hole),
        cmocka_unit_test(a_copy_may_be_freed_on_another_thread_during_writes),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
