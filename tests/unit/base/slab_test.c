/* Slabs on a system whose pages hold several of them. */
#include "base/slab.h"

#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/alloc.h"
#include "tests/unit/support/unit.h"

enum { PAGE_BYTES = 64 * 1024, SLAB_COUNT = 2500 }; /* more than one region */

static size_t given_back_bytes;

/* These two stand in for the C library's, and treat pages as such a kernel does. */
int getpagesize(void) {
    return PAGE_BYTES;
}

int madvise(void *start, size_t size, int advice) { /* NOLINT(readability-inconsistent-*) */
    if (advice == MADV_DONTNEED && slab_contains(start)) {
        assert_int_equal((uintptr_t)start % PAGE_BYTES, 0);
        size = roundup(size, PAGE_BYTES);
        given_back_bytes += size;
    }
    return (int)syscall(SYS_madvise, start, size, advice);
}

static size_t *last_word(void *slab) {
    return (size_t *)((uint8_t *)slab + SLAB_SIZE) - 1;
}

static void take(void **slabs, size_t i) {
    slabs[i] = slab_alloc();
    assert_true(slab_contains(last_word(slabs[i])));
    *(size_t *)slabs[i] = *last_word(slabs[i]) = i + 1;
}

static void check_and_free(void **slabs, size_t i) {
    assert_int_equal(*(size_t *)slabs[i], i + 1);
    assert_int_equal(*last_word(slabs[i]), i + 1);
    slab_free(slabs[i]);
    slabs[i] = NULL;
}

static void giving_a_slab_back_spares_its_neighbour(void **state) {
    (void)state;
    static void *slabs[SLAB_COUNT];
    struct random random = unit_random();
    for (size_t i = 0; i < SLAB_COUNT; i++) take(slabs, i);
    slab_restock();
    for (size_t turn = 1; turn <= 4 * (size_t)SLAB_COUNT; turn++) {
        size_t i = random_below(&random, SLAB_COUNT);
        (slabs[i] ? check_and_free : take)(slabs, i);
        if (turn % 100 == 0) slab_purge();
    }
    given_back_bytes = 0;
    size_t held_bytes = slab_live_bytes() + slab_warm_bytes();
    for (size_t i = 0; i < SLAB_COUNT; i++)
        if (slabs[i]) check_and_free(slabs, i);
    slab_purge();
    assert_int_equal(slab_warm_bytes(), 0);
    assert_true(given_back_bytes >= held_bytes);
}

static void a_block_of_the_heap_is_in_no_slab(void **state) {
    (void)state;
    void *block = mem_alloc(SLAB_SIZE);
    assert_false(slab_contains(block));
    mem_free(block);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(giving_a_slab_back_spares_its_neighbour),
        cmocka_unit_test(a_block_of_the_heap_is_in_no_slab),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
