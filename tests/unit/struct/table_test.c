/* The table against a plain model: an array of items, each of which knows whether it is in. */
#include "engine/struct/table.h"

#include <stdio.h>

#include "base/alloc.h"
#include "tests/unit/support/unit.h"

enum { ITEM_COUNT = 30000 };

struct item {
    char name[12];
    int64_t deadline_ms;
    bool present, steady;
    unsigned visits;
};

struct rig {
    struct hash_secret secret;
    struct table table;
    struct random random;
    struct item items[ITEM_COUNT];
};

static struct slice name_of(const void *item) {
    return slice_of(((const struct item *)item)->name);
}

static int64_t deadline_of(const void *item) {
    return ((const struct item *)item)->deadline_ms;
}

static const struct table_type type = {.key = name_of, .deadline_ms = deadline_of};

static int setup(void **state) {
    struct rig *rig = *state = mem_zalloc(sizeof *rig);
    rig->random = unit_random();
    random_fill(&rig->random, rig->secret.bytes, sizeof rig->secret.bytes);
    table_init(&rig->table, &type, &rig->secret);
    for (unsigned i = 0; i < ITEM_COUNT; i++) {
        snprintf(rig->items[i].name, sizeof rig->items[i].name, "k%u", i);
        rig->items[i].deadline_ms = NO_DEADLINE;
    }
    return 0;
}

static int teardown(void **state) {
    table_clear(&((struct rig *)*state)->table, NULL);
    mem_free(*state);
    return 0;
}

static uint64_t hash_of(const struct rig *rig, const struct item *item) {
    return table_hash(&rig->table, name_of(item));
}

static void set_present(struct rig *rig, struct item *item, bool present) {
    struct table_slot slot;
    uint64_t hash = hash_of(rig, item);
    assert_ptr_equal(table_find(&rig->table, name_of(item), hash, &slot),
                     item->present ? item : NULL);
    if (present && !item->present) table_insert(&rig->table, item, hash);
    if (!present && item->present) table_remove(&rig->table, slot, hash);
    item->present = present;
}

static void fill(struct rig *rig, size_t count) {
    for (size_t i = 0; i < count; i++) set_present(rig, &rig->items[i], true);
}

static void assert_matches_model(struct rig *rig) {
    struct table_iterator it = {0};
    for (struct item *item; (item = table_next(&rig->table, &it));) item->visits++;
    size_t count = 0;
    for (struct item *item = rig->items; item < rig->items + ITEM_COUNT; item++) {
        assert_int_equal(item->visits, item->present);
        set_present(rig, item, item->present);
        item->visits = 0;
        count += item->present;
    }
    assert_int_equal(rig->table.count, count);
}

static void churn(struct rig *rig, size_t changes, unsigned percent_in) {
    while (changes--) {
        struct item *item = &rig->items[random_below(&rig->random, ITEM_COUNT)];
        if (!item->steady) set_present(rig, item, random_below(&rig->random, 100) < percent_in);
    }
}

static void table_follows_the_model_as_it_grows_and_shrinks(void **state) {
    static const unsigned tides[] = {1, 50, 100, 90, 10, 0, 70, 2, 0};
    for (size_t i = 0; i < COUNT_OF(tides); i++) {
        churn(*state, 4 * ITEM_COUNT, tides[i]);
        assert_matches_model(*state);
    }
}

static void count_visit(void *context, void *item, uint64_t hash) {
    assert_int_equal(hash, hash_of(context, item));
    ((struct item *)item)->visits++;
}

static void scan_gives_each_steady_item_once_while_others_come_and_go(void **state) {
    struct rig *rig = *state;
    fill(rig, 500);
    for (size_t i = 0; i < 500; i++) rig->items[i].steady = true;
    size_t steps = 0;
    for (uint64_t at = 0; at != TABLE_END; steps++) {
        at = table_scan(&rig->table, at, 1 + random_below(&rig->random, 50), count_visit, rig);
        churn(rig, 3000, steps / 40 % 2 ? 0 : 100);
    }
    assert_true(steps > 80);
    for (size_t i = 0; i < ITEM_COUNT; i++)
        assert_in_range(rig->items[i].visits, rig->items[i].steady, 1);
}

static void emptied_table_gives_its_memory_back(void **state) {
    struct rig *rig = *state;
    fill(rig, ITEM_COUNT);
    assert_in_range(table_memory(&rig->table), 9 * ITEM_COUNT, 15 * ITEM_COUNT);
    for (size_t i = 10; i < ITEM_COUNT; i++) set_present(rig, &rig->items[i], false);
    assert_in_range(table_memory(&rig->table), 1, 512);
    assert_matches_model(rig);
}

static void sweep_finds_all_that_is_due_and_nothing_else(void **state) {
    struct rig *rig = *state;
    for (size_t i = 0; i < ITEM_COUNT; i++)
        if (i % 5) rig->items[i].deadline_ms = 1 + (int64_t)random_below(&rig->random, 1000);
    fill(rig, ITEM_COUNT);
    for (int64_t now_ms = 0; now_ms <= 1100; now_ms += 100) {
        while (rig->table.earliest_ms < now_ms) {
            void *due[20];
            size_t count = table_sweep(&rig->table, now_ms, due, COUNT_OF(due));
            for (size_t i = 0; i < count; i++) set_present(rig, due[i], false);
        }
        for (size_t i = 0; i < ITEM_COUNT; i++)
            assert_int_equal(rig->items[i].present, rig->items[i].deadline_ms >= now_ms);
    }
    assert_int_equal(rig->table.earliest_ms, NO_DEADLINE);
}

static void count_timed_visit(void *context, void *item, uint64_t hash) {
    (void)context, (void)hash;
    ((struct item *)item)->visits++;
}

static void timed_scan_gives_each_item_with_a_deadline_and_keeps_it_sweepable(void **state) {
    struct rig *rig = *state;
    for (size_t i = 0; i < ITEM_COUNT; i += 50) rig->items[i].deadline_ms = 1 + (int64_t)i;
    fill(rig, ITEM_COUNT);
    for (uint64_t at = 0; at != TABLE_END;)
        at = table_scan_timed(&rig->table, at, count_timed_visit, NULL);
    for (size_t i = 0; i < ITEM_COUNT; i++) assert_int_equal(rig->items[i].visits, i % 50 == 0);
    size_t swept = 0;
    for (void *due[20]; rig->table.earliest_ms != NO_DEADLINE;)
        swept += table_sweep(&rig->table, ITEM_COUNT, due, COUNT_OF(due));
    assert_int_equal(swept, ITEM_COUNT / 50);
}

static void random_picks_are_about_even(void **state) {
    struct rig *rig = *state;
    assert_null(table_random(&rig->table, &rig->random));
    fill(rig, 3000);
    for (size_t i = 0; i < 3000 * 200; i++)
        ((struct item *)table_random(&rig->table, &rig->random))->visits++;
    for (size_t i = 0; i < 3000; i++) assert_in_range(rig->items[i].visits, 110, 310);
}

static void random_picks_stay_even_after_deleting_in_scan_order(void **state) {
    enum { PICKS_EACH = 200 };
    struct rig *rig = *state;
    fill(rig, ITEM_COUNT);
    for (size_t i = 0; i < ITEM_COUNT; i++)
        if (i % 1000 && table_position(hash_of(rig, &rig->items[i])) < TABLE_END / 32 * 31)
            set_present(rig, &rig->items[i], false);
    for (size_t i = 0; i < rig->table.count * PICKS_EACH; i++)
        ((struct item *)table_random(&rig->table, &rig->random))->visits++;
    for (const struct item *item = rig->items; item < rig->items + ITEM_COUNT; item++)
        if (item->present) assert_in_range(item->visits, PICKS_EACH / 2, PICKS_EACH * 3 / 2);
}

static void loading_more_than_was_reserved_leaves_the_rest_to_insert(void **state) {
    struct rig *rig = *state;
    table_reserve(&rig->table, 100, 2);
    for (struct item *item = rig->items; item < rig->items + ITEM_COUNT; item++)
        item->present = table_load(&rig->table, item, hash_of(rig, item));
    table_finish_loading(&rig->table);
    assert_in_range(rig->table.count, 4000, ITEM_COUNT / 2);
    fill(rig, ITEM_COUNT);
    assert_matches_model(rig);
}

static void count_sample(void *context, void *item, uint64_t hash) {
    (void)context, (void)hash;
    ((struct item *)item)->visits++;
}

static void samples_of_ranges_that_adjoin_give_each_item_once(void **state) {
    struct rig *rig = *state;
    for (unsigned count = 3; count <= ITEM_COUNT; count *= 10) {
        for (unsigned i = 0; i < count; i++) {
            set_present(rig, &rig->items[i], true);
            rig->items[i].visits = 0;
        }
        for (uint64_t from = 0, to; from < TABLE_END; from = to) {
            to = table_range_end(&rig->table, from, 1 + random_below(&rig->random, 200));
            table_sample_range(&rig->table, from, to, count_sample, NULL);
        }
        for (unsigned i = 0; i < count; i++) assert_int_equal(rig->items[i].visits, 1);
    }
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, setup, teardown)

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST(table_follows_the_model_as_it_grows_and_shrinks),
        TEST(scan_gives_each_steady_item_once_while_others_come_and_go),
        TEST(samples_of_ranges_that_adjoin_give_each_item_once),
        TEST(emptied_table_gives_its_memory_back),
        TEST(sweep_finds_all_that_is_due_and_nothing_else),
        TEST(timed_scan_gives_each_item_with_a_deadline_and_keeps_it_sweepable),
        TEST(random_picks_are_about_even),
        TEST(random_picks_stay_even_after_deleting_in_scan_order),
        TEST(loading_more_than_was_reserved_leaves_the_rest_to_insert),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
