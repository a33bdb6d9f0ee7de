#include "engine/struct/bitmap.h"

#include "base/alloc.h"
#include "engine/struct/bit_kernels.h"
#include "tests/unit/support/unit.h"

enum { PAGE = PAGED_STRING_PAGE_SIZE, MAX_SIZE = 5 * PAGE, MAX_SOURCES = 4 };

/* A bitmap beside its plain bytes, which are padded with zeros. */
struct sample {
    uint8_t bytes[MAX_SIZE];
    struct paged_string *pages;
    struct bitmap bitmap;
};

/* Stretches of zeros, ones and noise, flat or paged. */
static void sample_make(struct random *r, struct sample *s) {
    size_t size = 1 + random_below(r, random_one_in(r, 3) ? 70 : MAX_SIZE);
    memset(s->bytes, 0, sizeof s->bytes);
    for (size_t at = 0, length; at < size; at += length) {
        length = 1 + random_below(r, size - at);
        uint64_t kind = random_below(r, 4);
        if (kind == 0) random_fill(r, s->bytes + at, length);
        if (kind == 1) memset(s->bytes + at, 0xff, length);
    }
    s->pages = paged_string_new();
    paged_string_write(s->pages, 0, slice_make(s->bytes, size));
    s->bitmap = random_one_in(r, 2) ? bitmap_of_pages(s->pages)
                                    : bitmap_of_slice(slice_make(s->bytes, size));
}

static bool bit_at(const uint8_t *bytes, uint64_t position) {
    return bytes[position / 8] >> (7 - position % 8) & 1;
}

static void compare_with_portable(const struct bit_kernels *kernels) {
    const struct bit_kernels *portable = &bit_kernels_portable;
    struct random r = unit_random();
    for (size_t size = 0; size < 300; size++) {
        uint8_t a[340], b[340], actual[300], expected[300];
        random_fill(&r, a, sizeof a);
        random_fill(&r, b, sizeof b);
        uint8_t *start = a + random_below(&r, 33);
        struct slice bytes = slice_make(start, size);
        assert_int_equal(kernels->count_ones(bytes), portable->count_ones(bytes));
        for (enum bit_gate gate = BIT_GATE_AND; gate <= BIT_GATE_NAND; gate++) {
            kernels->gate(gate, actual, start, b, size);
            portable->gate(gate, expected, start, b, size);
            assert_memory_equal(actual, expected, size);
        }
        uint8_t filler = size % 2 ? 0xff : 0;
        memset(start, filler, random_below(&r, size + 2));
        assert_int_equal(kernels->count_leading(bytes, filler),
                         portable->count_leading(bytes, filler));
    }
}

static void vector_kernels_agree_with_the_portable_ones(void **state) {
    (void)state;
    compare_with_portable(bit_kernels_best());
#ifdef __x86_64__
    if (__builtin_cpu_supports("avx2")) compare_with_portable(&bit_kernels_avx2);
#endif
}

static void count_and_find_match_a_walk_over_the_bits(void **state) {
    (void)state;
    struct random r = unit_random();
    for (int round = 0; round < 600; round++) {
        struct sample s;
        sample_make(&r, &s);
        struct bit_range range = {.first = random_below(&r, 8 * s.bitmap.size)};
        range.last = range.first + random_below(&r, 8 * s.bitmap.size - range.first);
        uint64_t ones = 0;
        int64_t first[2] = {-1, -1};
        for (uint64_t i = range.first; i <= range.last; i++) {
            bool bit = bit_at(s.bytes, i);
            ones += bit;
            if (first[bit] < 0) first[bit] = (int64_t)i;
        }
        assert_int_equal(bitmap_count(&s.bitmap, range), ones);
        assert_int_equal(bitmap_find(&s.bitmap, range, false), first[0]);
        assert_int_equal(bitmap_find(&s.bitmap, range, true), first[1]);
        paged_string_free(s.pages);
    }
}

static bool model_bit(enum bitmap_operator op, bool first, size_t in_rest, size_t count) {
    switch (op) {
    case BITMAP_AND: return first + in_rest == count;
    case BITMAP_OR: return first || in_rest;
    case BITMAP_XOR: return (first + in_rest) % 2;
    case BITMAP_NOT: return !first;
    case BITMAP_DIFF: return first && !in_rest;
    case BITMAP_DIFF1: return !first && in_rest;
    case BITMAP_ANDOR: return first && in_rest;
    default: return first + in_rest == 1;
    }
}

static void check_combination(const struct bitmap_combination *job, const struct sample *samples) {
    size_t size = bitmap_combined_size(job);
    uint8_t flat[MAX_SIZE], read[MAX_SIZE], expected[MAX_SIZE] = {0};
    for (uint64_t i = 0; i < 8 * size; i++) {
        size_t in_rest = 0;
        for (size_t k = 1; k < job->count; k++) in_rest += bit_at(samples[k].bytes, i);
        if (model_bit(job->op, bit_at(samples[0].bytes, i), in_rest, job->count))
            expected[i / 8] |= 0x80 >> i % 8;
    }
    bitmap_combine_flat(job, flat);
    assert_memory_equal(flat, expected, size);

    struct paged_string *paged = bitmap_combine_paged(job);
    assert_int_equal(paged_string_size(paged), size);
    paged_string_grow(paged, MAX_SIZE);
    paged_string_read(paged, 0, read, MAX_SIZE);
    assert_memory_equal(read, expected, MAX_SIZE);
    paged_string_free(paged);
}

static void every_operator_matches_its_rule_for_each_bit(void **state) {
    (void)state;
    struct random r = unit_random();
    struct sample *samples = mem_alloc(MAX_SOURCES * sizeof *samples);
    for (int round = 0; round < 160; round++) {
        struct bitmap sources[MAX_SOURCES];
        struct bitmap_combination job = {round % 8, sources, 1 + random_below(&r, MAX_SOURCES)};
        if (job.op == BITMAP_NOT) job.count = 1;
        if (job.op >= BITMAP_DIFF && job.op <= BITMAP_ANDOR) job.count = MAX(job.count, 2);
        for (size_t i = 0; i < job.count; i++) {
            sample_make(&r, &samples[i]);
            sources[i] = samples[i].bitmap;
        }
        check_combination(&job, samples);
        for (size_t i = 0; i < job.count; i++) paged_string_free(samples[i].pages);
    }
    mem_free(samples);
}

static void the_union_of_sparse_bitmaps_is_whole_and_sparse(void **state) {
    (void)state;
    struct random r = unit_random();
    struct paged_string *pages[2] = {paged_string_new(), paged_string_new()};
    for (size_t i = 0; i < 50; i++)
        paged_string_write(pages[i % 2], i * 10 * MIB + random_below(&r, 10 * MIB), SLICE("\x10"));
    struct bitmap sources[2] = {bitmap_of_pages(pages[0]), bitmap_of_pages(pages[1])};
    struct paged_string *both =
        bitmap_combine_paged(&(struct bitmap_combination){BITMAP_OR, sources, 2});

    struct bitmap result = bitmap_of_pages(both);
    assert_int_equal(bitmap_count(&result, (struct bit_range){0, 8 * result.size - 1}), 50);
    assert_in_range(paged_string_memory(both), 1, 400 * KIB);
    paged_string_free(both);
    paged_string_free(pages[0]);
    paged_string_free(pages[1]);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(vector_kernels_agree_with_the_portable_ones),
        cmocka_unit_test(count_and_find_match_a_walk_over_the_bits),
        cmocka_unit_test(every_operator_matches_its_rule_for_each_bit),
        cmocka_unit_test(the_union_of_sparse_bitmaps_is_whole_and_sparse),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
