#include "engine/struct/hll.h"

#include "base/alloc.h"
#include "base/buffer.h"
#include "base/integer.h"
#include "engine/struct/hll_kernels.h"
#include "tests/unit/support/unit.h"

#define STALE_SPARSE_HEADER "HYLL\x01\0\0\0\0\0\0\0\0\0\0\x80"

static uint8_t *edit_buffer(void *owner, size_t size) {
    struct buffer *b = owner;
    if (size > b->size) buffer_extend(b, size - b->size);
    b->size = size;
    return b->data;
}

static struct hll_editor editor_new(struct buffer *b, size_t sparse_max_bytes) {
    buffer_append(b, hll_empty());
    return (struct hll_editor){buffer_slice(b), sparse_max_bytes, edit_buffer, b, false};
}

/* Adds the numbers from `first` up to `end`, as text. */
static void add_numbers(struct hll_editor *e, int64_t first, int64_t end) {
    struct integer_text room;
    for (int64_t i = first; i < end; i++)
        assert_true(hll_add(e, hll_mark_of(integer_text(&room, i))));
}

static int64_t count_of(struct slice hll) {
    int64_t count;
    assert_true(hll_count(hll, &count));
    return count;
}

static void three_letters_give_the_bytes_that_redis_gives(void **state) {
    (void)state;
    struct buffer b = {0};
    struct hll_editor e = editor_new(&b, 3000);
    for (const char *letter = "abc"; *letter; letter++)
        assert_true(hll_add(&e, hll_mark_of(slice_make(letter, 1))));
    assert_slice_equal(e.bytes,
                       SLICE(STALE_SPARSE_HEADER "\x60\xf3\x80\x50\xb1\x84\x4b\xfb\x80\x42\x5a"));
    assert_int_equal(count_of(e.bytes), 3);
    buffer_free(&b);
}

static void sparse_and_dense_count_alike_and_within_three_standard_errors(void **state) {
    (void)state;
    struct buffer a = {0}, b = {0};
    struct hll_editor sparse = editor_new(&a, SIZE_MAX), dense = editor_new(&b, 0);
    for (int64_t added = 0, total = 1; total <= 100000; added = total, total *= 10) {
        add_numbers(&sparse, added, total);
        add_numbers(&dense, added, total);
        assert_true(!hll_is_dense(sparse.bytes) && hll_is_dense(dense.bytes));
        assert_int_equal(count_of(sparse.bytes), count_of(dense.bytes));
        assert_in_range(count_of(dense.bytes), total - total / 41, total + total / 41);
    }
    buffer_free(&a);
    buffer_free(&b);
}

static void a_union_is_what_adding_everything_gives(void **state) {
    (void)state;
    struct buffer a = {0}, b = {0}, c = {0};
    struct hll_editor few = editor_new(&a, 3000), many = editor_new(&b, 3000);
    struct hll_editor all = editor_new(&c, 3000);
    add_numbers(&few, 0, 500);
    add_numbers(&many, 300, 9000);
    add_numbers(&all, 0, 9000);
    struct hll_registers sum = {0};
    assert_true(hll_merge_into(&sum, many.bytes) && hll_merge_into(&sum, few.bytes));
    hll_store(&few, &sum, false);
    assert_slice_equal(few.bytes, all.bytes);
    buffer_free(&a);
    buffer_free(&b);
    buffer_free(&c);
}

static void runs_that_do_not_add_up_are_damage(void **state) {
    (void)state;
    const struct slice damaged[] = {
        SLICE(STALE_SPARSE_HEADER),
        SLICE(STALE_SPARSE_HEADER "\x7f"),
        SLICE(STALE_SPARSE_HEADER "\x7f\xfe"),
        SLICE(STALE_SPARSE_HEADER "\x7f\xfe\x83"),
        SLICE(STALE_SPARSE_HEADER "\x7f\xff\x00"),
    };
    for (size_t i = 0; i < COUNT_OF(damaged); i++) {
        struct hll_registers sum = {0};
        int64_t count;
        assert_true(hll_has_header(damaged[i]));
        assert_false(hll_count(damaged[i], &count));
        assert_false(hll_merge_into(&sum, damaged[i]));
    }
}

static void with_each_set_of_kernels(void (*check)(const struct hll_kernels *)) {
    check(hll_kernels_best());
#ifdef __x86_64__
    if (hll_kernels_best() == &hll_kernels_avx512) check(&hll_kernels_avx2);
#endif
}

static void check_agreement(const struct hll_kernels *best) {
    const struct hll_kernels *portable = &hll_kernels_portable;
    struct random r = unit_random();
    for (uint64_t bound = 1; bound <= HLL_VALUES; bound++) {
        struct hll_registers given, actual, expected;
        for (size_t i = 0; i < HLL_REGISTERS; i++) {
            given.values[i] = (uint8_t)random_below(&r, bound);
            actual.values[i] = expected.values[i] = (uint8_t)random_below(&r, bound);
        }
        uint8_t packed[2][HLL_DENSE_SIZE - HLL_HEADER_SIZE];
        best->pack(packed[0], &given);
        portable->pack(packed[1], &given);
        assert_memory_equal(packed[0], packed[1], sizeof packed[0]);
        best->merge(&actual, packed[0]);
        portable->merge(&expected, packed[0]);
        assert_memory_equal(&actual, &expected, sizeof actual);

        struct hll_weight weights[2];
        bool fits = bound <= HLL_WEIGHT_BITS + 1;
        assert_int_equal(best->weigh(&given, &weights[0]), fits);
        assert_int_equal(portable->weigh(&given, &weights[1]), fits);
        if (!fits) continue;
        assert_int_equal(weights[0].zeros, weights[1].zeros);
        assert_int_equal(weights[0].sum, weights[1].sum);
    }
}

static void vector_kernels_agree_with_the_portable_ones(void **state) {
    (void)state;
    with_each_set_of_kernels(check_agreement);
}

static void walk_one_run(const uint8_t *runs, struct hll_position *at) {
    uint8_t byte = runs[at->offset++];
    if (byte >> 6 == 1)
        at->index += (byte & 63U) * 256 + runs[at->offset++] + 1;
    else
        at->index += (byte >> 7 ? byte & 3U : byte) + 1;
}

static void check_head_starts(const struct hll_kernels *kernels) {
    struct random r = unit_random();
    struct buffer b = {0};
    struct hll_editor e = editor_new(&b, SIZE_MAX);
    for (int64_t i = 0; i < 1500; i++) {
        add_numbers(&e, i, i + 1);
        struct slice runs = slice_after(e.bytes, HLL_HEADER_SIZE);
        uint32_t index = (uint32_t)random_below(&r, HLL_REGISTERS);
        struct hll_position start = kernels->approach(runs, index), walked = {0};
        while (walked.index <= index) {
            if (walked.offset == start.offset) assert_int_equal(walked.index, start.index);
            size_t before = walked.offset;
            walk_one_run(runs.data, &walked);
            assert_false(before < start.offset && start.offset < walked.offset);
        }
        size_t reach = kernels == &hll_kernels_portable ? runs.size : 34;
        assert_in_range(walked.offset - start.offset, 1, reach);
    }
    buffer_free(&b);
}

static void a_head_start_ends_between_runs_and_close_to_the_register(void **state) {
    (void)state;
    with_each_set_of_kernels(check_head_starts);
}

/* Noise with few or many bytes that look like the opening of long zeros, in a block of its size. */
static void check_head_starts_in_noise(const struct hll_kernels *kernels) {
    struct random r = unit_random();
    for (int round = 0; round < 20000; round++) {
        size_t size = 1 + random_below(&r, 700);
        uint64_t rarity = 2 + random_below(&r, 100);
        uint8_t *runs = mem_alloc(size);
        for (size_t i = 0; i < size; i++)
            runs[i] =
                random_one_in(&r, rarity) ? 0x40 | random_below(&r, 2) : random_next(&r) & 0xbf;
        uint32_t index = (uint32_t)random_below(&r, HLL_REGISTERS);
        struct hll_position start = kernels->approach(slice_make(runs, size), index), walked = {0};
        assert_true(start.index <= index && start.offset <= size);
        while (walked.offset < start.offset) walk_one_run(runs, &walked);
        assert_true(walked.offset == start.offset && walked.index == start.index);
        mem_free(runs);
    }
}

static void a_head_start_is_true_in_any_bytes(void **state) {
    (void)state;
    with_each_set_of_kernels(check_head_starts_in_noise);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(three_letters_give_the_bytes_that_redis_gives),
        cmocka_unit_test(sparse_and_dense_count_alike_and_within_three_standard_errors),
        cmocka_unit_test(a_union_is_what_adding_everything_gives),
        cmocka_unit_test(runs_that_do_not_add_up_are_damage),
        cmocka_unit_test(vector_kernels_agree_with_the_portable_ones),
        cmocka_unit_test(a_head_start_ends_between_runs_and_close_to_the_register),
        cmocka_unit_test(a_head_start_is_true_in_any_bytes),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
