/* The memory that is touched ahead of growing data. */
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/data.h"
#include "tests/unit/support/unit.h"

enum { BLOCK_BYTES = 1000, BLOCK_COUNT = 150000 };

static uint8_t *blocks[BLOCK_COUNT];
static uintptr_t stocked[BLOCK_COUNT];
static size_t stocked_count;

/* Stands in for the C library's. */
int madvise(void *start, size_t size, int advice) { /* NOLINT(readability-inconsistent-*) */
    if (advice == MADV_POPULATE_WRITE) stocked[stocked_count++] = (uintptr_t)start;
    return (int)syscall(SYS_madvise, start, size, advice);
}

static void grow(size_t from, size_t to) {
    for (size_t i = from; i < to; i++) {
        blocks[i] = memset(data_alloc(BLOCK_BYTES), (uint8_t)i, BLOCK_BYTES);
        if (mem_stock_is_low()) mem_restock();
    }
}

static bool holds_a_block(uintptr_t page) {
    for (size_t i = 0; i < BLOCK_COUNT; i++)
        if ((uintptr_t)blocks[i] - page < MEM_STOCK_STEP) return true;
    return false;
}

static void check_and_free(size_t count) {
    for (size_t i = 0; i < count; i++) {
        assert_int_equal(blocks[i][0], (uint8_t)i);
        assert_int_equal(blocks[i][BLOCK_BYTES - 1], (uint8_t)i);
        data_free(blocks[i]);
    }
}

static void only_new_growth_of_big_data_is_stocked(void **state) {
    (void)state;
    if (slice_equal(mem_allocator_name(), SLICE("libc"))) skip();
    size_t few = MEM_STOCKED_FROM / 2 / BLOCK_BYTES;
    grow(0, few);
    assert_int_equal(stocked_count, 0);

    grow(few, BLOCK_COUNT);
    size_t steps = ((size_t)BLOCK_COUNT * BLOCK_BYTES - MEM_STOCKED_FROM) / MEM_STOCK_STEP;
    assert_in_range(stocked_count, steps / 2, 2 * steps);
    for (size_t i = 0; i + 2 < stocked_count; i++) assert_true(holds_a_block(stocked[i]));
    check_and_free(BLOCK_COUNT);

    mem_purge();
    stocked_count = 0;
    grow(0, BLOCK_COUNT - few);
    assert_int_equal(stocked_count, 0);
    check_and_free(BLOCK_COUNT - few);
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(only_new_growth_of_big_data_is_stocked)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
