#include "engine/struct/pool.h"

#include "base/alloc.h"
#include "base/bytes.h"
#include "tests/unit/support/unit.h"

enum { ITEM_COUNT = 40000 };

/* An item starts with its number, and the rest of it is that number's low byte. */
struct held {
    uint8_t *item;
    size_t size;
};

static void take(struct pool *pool, struct held *held, size_t number, size_t size) {
    held[number] = (struct held){pool_alloc(pool, size), size};
    memset(held[number].item, (uint8_t)number, size);
    store_le(held[number].item, number, 4);
}

static void check_and_free(struct pool *pool, struct held *held, size_t number) {
    if (!held[number].item) return;
    assert_int_equal(load_le(held[number].item, 4), number);
    for (size_t i = 4; i < held[number].size; i++)
        assert_true(held[number].item[i] == (uint8_t)number);
    pool_free(pool, held[number].item, held[number].size);
    held[number].item = NULL;
}

static void items_keep_their_bytes_and_all_memory_goes_back(void **state) {
    (void)state;
    struct random random = unit_random();
    struct held *held = mem_zalloc(ITEM_COUNT * sizeof *held);
    struct pool pool, other;
    pool_init(&pool);
    pool_init(&other);
    for (size_t i = 0; i < ITEM_COUNT; i++) take(i % 2 ? &pool : &other, held, i, 4 + i % 700);
    pool_absorb(&pool, &other);
    assert_int_equal(other.held_bytes, 0);
    for (size_t turn = 0; turn < ITEM_COUNT; turn++) {
        size_t number = random_below(&random, ITEM_COUNT);
        check_and_free(&pool, held, number);
        take(&pool, held, number, 4 + random_below(&random, 100));
    }
    for (size_t i = 0; i < ITEM_COUNT; i++) check_and_free(&pool, held, i);
    assert_int_equal(pool.used_bytes, 0);
    assert_int_equal(pool.held_bytes, 0);
    pool_clear(&pool);
    mem_free(held);
}

static void follow(void *context, void *from, void *to) {
    struct held *held = (struct held *)context + load_le(to, 4);
    assert_ptr_equal(held->item, from);
    held->item = to;
}

static void compaction_leaves_less_than_a_slab_free_for_each_size(void **state) {
    (void)state;
    struct held *held = mem_zalloc(ITEM_COUNT * sizeof *held);
    struct pool pool;
    pool_init_for_elements(&pool);
    for (size_t i = 0; i < ITEM_COUNT; i++) take(&pool, held, i, i % 3 ? 50 : 300);
    for (size_t i = 0; i < ITEM_COUNT; i++)
        if (i % 10) check_and_free(&pool, held, i);
    assert_true(pool.held_bytes > 8 * pool.used_bytes);
    while (pool_compact(&pool, follow, held)) continue;
    assert_in_range(pool.held_bytes - pool.used_bytes, 0, 2 * SLAB_SIZE + pool.used_bytes / 100);
    for (size_t i = 0; i < ITEM_COUNT; i++) check_and_free(&pool, held, i);
    assert_int_equal(pool.held_bytes, 0);
    pool_clear(&pool);
    mem_free(held);
}

static void a_pool_that_has_few_items_or_few_left_holds_no_slabs(void **state) {
    (void)state;
    struct held *held = mem_zalloc(ITEM_COUNT * sizeof *held);
    struct pool pool;
    pool_init_for_keys(&pool, 0);
    for (size_t i = 0; i < 500; i++) take(&pool, held, i, 4 + i);
    assert_int_equal(pool.held_bytes, pool.used_bytes);
    for (size_t i = 500; i < ITEM_COUNT; i++) take(&pool, held, i, 400 + i % 40);
    assert_true(slab_contains(held[ITEM_COUNT - 1].item));
    for (size_t i = 0; i < ITEM_COUNT; i++)
        if (i % 501) check_and_free(&pool, held, i);
    while (pool_compact(&pool, follow, held)) continue;
    assert_in_range(pool.held_bytes - pool.used_bytes, 0, 2 * SLAB_SIZE);
    for (size_t i = 0; i < ITEM_COUNT; i++) check_and_free(&pool, held, i);
    pool_clear(&pool);
    mem_free(held);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(items_keep_their_bytes_and_all_memory_goes_back),
        cmocka_unit_test(compaction_leaves_less_than_a_slab_free_for_each_size),
        cmocka_unit_test(a_pool_that_has_few_items_or_few_left_holds_no_slabs),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
