#include "engine/struct/rank_tree.h"

#include <math.h>

#include "base/alloc.h"
#include "base/buffer.h"
#include "tests/unit/support/unit.h"

/* A tree, and a sorted array that must agree with it. */
struct pair {
    struct rank_tree tree;
    struct buffer model;
    struct random random;
    uint64_t made;
};

enum spread { UNIFORM, FEW_SCORES, ONE_SCORE, ANY_BITS, RISING, FALLING, SPREAD_COUNT };

static struct rank_item **model_items(const struct pair *p) {
    return ARRAY_ITEMS(&p->model, struct rank_item *);
}

static size_t model_count(const struct pair *p) {
    return ARRAY_COUNT(&p->model, struct rank_item *);
}

static double pick_score(struct pair *p, enum spread spread) {
    static const double few[] = {-INFINITY, -1, -0.0, 0, 5e-324, 1, 0x1.0000000000001p0, INFINITY};
    double any = double_from_bits(random_next(&p->random));
    switch (spread) {
    case UNIFORM: return (double)random_below(&p->random, 1000000);
    case FEW_SCORES: return few[random_below(&p->random, COUNT_OF(few))];
    case ANY_BITS: return isnan(any) ? 0 : any;
    case RISING: return (double)p->made;
    case FALLING: return -(double)p->made;
    default: return 7;
    }
}

static struct rank_item *new_item(double score, struct slice member) {
    return rank_item_init(mem_alloc(rank_item_size(member)), score, member);
}

static struct rank_item *next_item(struct pair *p, enum spread spread) {
    uint64_t unique = ++p->made * 0x9e3779b97f4a7c15;
    return new_item(pick_score(p, spread), slice_make(&unique, sizeof unique));
}

/* With no member, counts by score alone. */
static size_t model_below(const struct pair *p, double score, const struct slice *member,
                          bool or_equal) {
    size_t low = 0;
    for (size_t high = model_count(p); low < high;) {
        const struct rank_item *item = model_items(p)[(low + high) / 2];
        int order = (item->score > score) - (item->score < score);
        if (order == 0 && member) order = slice_compare(rank_item_member(item), *member);
        if (order < or_equal)
            low = (low + high) / 2 + 1;
        else
            high = (low + high) / 2;
    }
    return low;
}

static void insert(struct pair *p, enum spread spread) {
    struct rank_item *item = next_item(p, spread);
    struct slice member = rank_item_member(item);
    size_t rank = model_below(p, item->score, &member, false), after = model_count(p) - rank;
    ARRAY_PUSH(&p->model, struct rank_item *);
    memmove(model_items(p) + rank + 1, model_items(p) + rank, after * sizeof item);
    model_items(p)[rank] = item;
    rank_tree_insert(&p->tree, item);
}

static void remove_some(struct pair *p, size_t rank, size_t count) {
    struct rank_item **gone = model_items(p) + rank;
    if (count == 1)
        rank_tree_remove(&p->tree, *gone);
    else
        rank_tree_remove_range(&p->tree, rank, count);
    for (size_t i = 0; i < count; i++) mem_free(gone[i]);
    memmove(gone, gone + count, (model_count(p) - rank - count) * sizeof *gone);
    p->model.size -= count * sizeof *gone;
}

static void replace(struct pair *p, size_t rank) {
    struct rank_item *item = model_items(p)[rank];
    model_items(p)[rank] = new_item(item->score, rank_item_member(item));
    rank_tree_replace(&p->tree, item, model_items(p)[rank]);
    mem_free(item);
}

static void check_searches(struct pair *p, size_t rank, enum spread spread) {
    const struct rank_item *item = model_items(p)[rank];
    assert_int_equal(rank_tree_rank(&p->tree, item), rank);
    bool or_equal = random_one_in(&p->random, 2);
    double score = random_one_in(&p->random, 2) ? item->score : pick_score(p, spread);
    rank_tree_prefetch(&p->tree, score);
    assert_int_equal(rank_tree_count_below_score(&p->tree, score, or_equal),
                     model_below(p, score, NULL, or_equal));
    if (spread == ONE_SCORE)
        assert_int_equal(rank_tree_count_below_member(&p->tree, rank_item_member(item), or_equal),
                         rank + or_equal);
}

static void check_contents(const struct pair *p) {
    assert_int_equal(p->tree.count, model_count(p));
    struct rank_item **items = mem_alloc(p->model.size + 1);
    rank_tree_read(&p->tree, 0, p->tree.count, items);
    assert_slice_equal(slice_make(items, p->model.size), buffer_slice(&p->model));
    mem_free(items);
}

static void take_step(struct pair *p, enum spread spread, bool growing) {
    size_t count = model_count(p);
    if (count == 0 || random_below(&p->random, 10) < (growing ? 9 : 2)) {
        insert(p, spread);
        return;
    }
    size_t rank = random_below(&p->random, count);
    if (random_one_in(&p->random, 4)) rank = random_one_in(&p->random, 2) ? 0 : count - 1;
    check_searches(p, rank, spread);
    replace(p, random_below(&p->random, count));
    size_t run = random_one_in(&p->random, 300) ? random_below(&p->random, 400) : 1;
    remove_some(p, rank, MIN(run, count - rank));
}

static void finish(struct pair *p) {
    check_contents(p);
    rank_tree_clear(&p->tree);
    for (size_t i = 0; i < model_count(p); i++) mem_free(model_items(p)[i]);
    buffer_free(&p->model);
}

static void tree_matches_a_sorted_array_while_growing_and_shrinking(void **state) {
    (void)state;
    struct pair p = {.random = unit_random()};
    for (enum spread spread = 0; spread < SPREAD_COUNT; spread++) {
        while (model_count(&p) < 12000) take_step(&p, spread, true);
        check_contents(&p);
        assert_int_equal(p.tree.height, 2);
        for (size_t rank = 0; rank < model_count(&p); rank++) check_searches(&p, rank, spread);
        while (model_count(&p) > 0) take_step(&p, spread, false);
        assert_int_equal(p.tree.memory, 0);
        finish(&p);
    }
}

static void appended_items_fill_their_leaves_and_can_be_edited(void **state) {
    (void)state;
    struct pair p = {.random = unit_random()};
    while (model_count(&p) < 250000) {
        size_t start = model_count(&p), count = 1 + random_below(&p.random, 200);
        for (size_t i = 0; i < count; i++)
            *ARRAY_PUSH(&p.model, struct rank_item *) = next_item(&p, RISING);
        rank_tree_append(&p.tree, model_items(&p) + start, count);
    }
    assert_int_equal(p.tree.height, 3);
    assert_in_range(p.tree.memory, 0, p.tree.count * 19 / 2);
    for (int i = 0; i < 500; i++) take_step(&p, UNIFORM, i % 2);
    remove_some(&p, 50, model_count(&p) - 100);
    assert_in_range(p.tree.memory, 0, 5000);
    finish(&p);
}

static void random_insertions_cost_under_eleven_bytes_each(void **state) {
    (void)state;
    struct pair p = {.random = unit_random()};
    while (model_count(&p) < 20000) insert(&p, UNIFORM);
    assert_in_range(p.tree.memory, 0, p.tree.count * 11);
    finish(&p);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(tree_matches_a_sorted_array_while_growing_and_shrinking),
        cmocka_unit_test(appended_items_fill_their_leaves_and_can_be_edited),
        cmocka_unit_test(random_insertions_cost_under_eleven_bytes_each),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
