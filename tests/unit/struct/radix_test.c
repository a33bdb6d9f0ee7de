#include "engine/struct/radix.h"

#include <stdlib.h>

#include "tests/unit/support/unit.h"

enum { MOST = 3000, TEXT_MAX = 24 };

struct thing {
    uint64_t rank;
    size_t size;
    uint8_t text[TEXT_MAX];
};

static struct slice text_of(const void *thing) {
    const struct thing *t = thing;
    return slice_make(t->text, t->size);
}

static int compare_things(const struct thing *a, const struct thing *b) {
    if (a->rank != b->rank) return a->rank < b->rank ? -1 : 1;
    return slice_compare(text_of(a), text_of(b));
}

/* Equal things keep the order of their addresses. */
static int compare_items(const void *left, const void *right, void *descending) {
    const struct thing *a = ((const struct radix_item *)left)->thing;
    const struct thing *b = ((const struct radix_item *)right)->thing;
    int order = *(bool *)descending ? compare_things(b, a) : compare_things(a, b);
    return order ? order : (a > b) - (a < b);
}

/* Ranks of every magnitude, and texts that share much and end in zeros. */
static void make_things(struct random *r, struct thing *things, size_t count) {
    uint64_t mask = random_one_in(r, 2) ? UINT64_MAX : random_below(r, 8);
    for (struct thing *t = things; t < things + count; t++) {
        t->rank = random_next(r) >> random_below(r, 64) & mask;
        t->size = random_below(r, TEXT_MAX + 1);
        for (size_t i = 0; i < t->size; i++) t->text[i] = random_one_in(r, 12) ? 0xff : 0;
    }
}

static void the_wanted_items_come_as_from_a_stable_comparison_sort(void **state) {
    (void)state;
    static struct thing things[MOST];
    static struct radix_item actual[MOST], expected[MOST];
    struct random r = unit_random();
    for (int round = 0; round < 200; round++) {
        size_t count = random_below(&r, round % 2 ? MOST : 40);
        size_t wanted = random_one_in(&r, 2) ? count : random_below(&r, count + 1);
        struct radix_order order = {.text = text_of, .descending = random_one_in(&r, 2)};
        make_things(&r, things, count);
        for (size_t i = 0; i < count; i++)
            actual[i] = expected[i] = (struct radix_item){things[i].rank, &things[i]};
        radix_sort(actual, count, wanted, order);
        qsort_r(expected, count, sizeof *expected, compare_items, &order.descending);
        for (size_t i = 0; i < wanted; i++) assert_ptr_equal(actual[i].thing, expected[i].thing);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_wanted_items_come_as_from_a_stable_comparison_sort),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
