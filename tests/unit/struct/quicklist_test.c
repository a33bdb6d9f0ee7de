#include "engine/struct/quicklist.h"

#include "base/alloc.h"
#include "tests/unit/support/unit.h"

enum { MODEL_CAPACITY = 4096, TEXT_KINDS = 24, MOST_PUSHED = 40 };

static const struct quicklist_limits defaults = {.node_size = -2};

/* A list beside a plain array of the same strings, all drawn from a small pool. */
struct trial {
    struct random random;
    struct quicklist_limits limits;
    struct quicklist *list;
    struct buffer pool[TEXT_KINDS];
    struct slice model[MODEL_CAPACITY];
    size_t count;
};

static void fill_pool(struct trial *t) {
    static const size_t sizes[] = {0, 1, 5, 20, 63, 64, 126, 300, 1500, 4096, 9000, 140000};
    for (size_t i = 0; i < TEXT_KINDS; i++) {
        size_t size = sizes[i < COUNT_OF(sizes) ? i : i % 9];
        if (i >= 20)
            buffer_printf(&t->pool[i], "%ld", (int64_t)random_next(&t->random) >> (i - 20) * 19);
        else if (i < COUNT_OF(sizes))
            memset(buffer_extend(&t->pool[i], size), 'a' + (int)i, size);
        else
            random_fill(&t->random, buffer_extend(&t->pool[i], size), size);
    }
}

static struct slice any_text(struct trial *t) {
    struct slice text;
    do text = buffer_slice(&t->pool[random_below(&t->random, TEXT_KINDS)]);
    while (text.size > 1000 && !random_one_in(&t->random, 20));
    return text;
}

static void model_insert(struct trial *t, size_t index, struct slice text) {
    memmove(&t->model[index + 1], &t->model[index], (t->count++ - index) * sizeof text);
    t->model[index] = text;
}

static void model_delete(struct trial *t, size_t index, size_t count) {
    t->count -= count;
    memmove(&t->model[index], &t->model[index + count], (t->count - index) * sizeof t->model[0]);
}

static void push_some(struct trial *t, enum list_end end) {
    struct slice texts[MOST_PUSHED];
    size_t count = 1 + random_below(&t->random, random_one_in(&t->random, 4) ? MOST_PUSHED : 1);
    for (size_t i = 0; i < count; i++) {
        texts[i] = any_text(t);
        model_insert(t, end == LIST_HEAD ? 0 : t->count, texts[i]);
    }
    quicklist_push(&t->list, t->limits, end, texts, count);
}

static void remove_some(struct trial *t, enum list_end from) {
    struct slice text = any_text(t);
    size_t most = random_one_in(&t->random, 4) ? SIZE_MAX : 1 + random_below(&t->random, 3);
    size_t removed = 0;
    for (size_t passed = 0; passed < t->count && removed < most;) {
        size_t index = from == LIST_HEAD ? passed : t->count - 1 - passed;
        bool matches = slice_equal(t->model[index], text);
        model_delete(t, index, matches);
        removed += matches;
        passed += !matches;
    }
    assert_int_equal(quicklist_remove(&t->list, t->limits, from, text, most), removed);
}

static void edit_somehow(struct trial *t) {
    enum list_end end = random_one_in(&t->random, 2) ? LIST_HEAD : LIST_TAIL;
    size_t index = random_below(&t->random, t->count);
    struct slice text = any_text(t);
    switch (t->count == 0 ? 0 : t->count > 600 ? 2 : random_below(&t->random, 8)) {
    case 0:
    case 1: push_some(t, end); break;
    case 2: {
        size_t count = random_one_in(&t->random, 10) ? index + 1 : 1;
        model_delete(t, end == LIST_HEAD ? 0 : t->count - count, count);
        quicklist_drop(&t->list, t->limits, end, count);
        break;
    }
    case 3: remove_some(t, end); break;
    case 4:
        text = t->model[end == LIST_HEAD ? 0 : t->count - 1];
        model_delete(t, end == LIST_HEAD ? 0 : t->count - 1, 1);
        model_insert(t, index % 2 ? t->count : 0, text);
        quicklist_rotate(&t->list, t->limits, end, index % 2 ? LIST_TAIL : LIST_HEAD);
        break;
    case 5:
        t->model[index] = text;
        quicklist_replace(&t->list, t->limits, index, text);
        break;
    default:
        model_insert(t, index + end, text);
        quicklist_insert(&t->list, t->limits, index, end, text);
    }
}

static void check_text(struct element e, struct slice expected) {
    struct integer_text room;
    assert_true(slice_equal(element_text(e, &room), expected));
}

static void check_contents(struct trial *t, const struct quicklist *list) {
    assert_int_equal(quicklist_count(list), t->count);
    if (t->count == 0) return;
    check_text(quicklist_peek(list, LIST_HEAD), t->model[0]);
    check_text(quicklist_peek(list, LIST_TAIL), t->model[t->count - 1]);

    size_t start = random_below(&t->random, t->count);
    struct quicklist_reader forward = quicklist_reader_at(list, start, LIST_TAIL);
    struct quicklist_reader backward = quicklist_reader_at(list, start, LIST_HEAD);
    for (size_t i = start; i < t->count; i++) check_text(quicklist_read(&forward), t->model[i]);
    for (size_t i = start + 1; i-- > 0;) check_text(quicklist_read(&backward), t->model[i]);
    quicklist_reader_close(&forward);
    quicklist_reader_close(&backward);
}

static void check_nodes(const struct trial *t) {
    size_t length = quicklist_node_count(t->list), depth = t->limits.compress_depth;
    for (size_t i = 0; i < length && quicklist_has_spine(t->list); i++) {
        const struct list_node *node = quicklist_node(t->list, i);
        assert_true(node->count > 0);
        if (t->limits.node_size > 0) assert_true(node->count <= t->limits.node_size);
        if (depth == 0 || MIN(i, length - 1 - i) < depth)
            assert_int_equal(node->kind, LIST_NODE_PLAIN);
        else if (node->kind == LIST_NODE_PLAIN)
            assert_true(node->incompressible || list_node_size(node) < 48);
    }
}

static void run_trial(struct random random, struct quicklist_limits limits, bool limits_change) {
    struct trial *t = mem_zalloc(sizeof *t);
    t->random = random;
    t->limits = limits;
    t->list = quicklist_new();
    fill_pool(t);
    for (int step = 0; step < 1500; step++) {
        if (limits_change && random_one_in(&t->random, 20))
            t->limits = (struct quicklist_limits){(int64_t)random_below(&t->random, 16) - 6,
                                                  random_below(&t->random, 3)};
        edit_somehow(t);
        check_contents(t, t->list);
        if (!limits_change) check_nodes(t);
    }
    struct quicklist *copy = quicklist_copy(t->list);
    quicklist_free(t->list);
    check_contents(t, copy);
    quicklist_free(copy);
    for (size_t i = 0; i < TEXT_KINDS; i++) buffer_free(&t->pool[i]);
    mem_free(t);
}

static void edits_match_an_array_under_any_limits(void **state) {
    (void)state;
    static const struct quicklist_limits cases[] = {{-2, 0}, {-1, 1}, {-5, 0}, {1, 0},
                                                    {1, 3},  {4, 1},  {7, 2},  {128, 0}};
    struct random seeds = unit_random();
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        run_trial((struct random){random_next(&seeds)}, cases[i], false);
}

static void limits_may_change_between_edits(void **state) {
    (void)state;
    run_trial(unit_random(), defaults, true);
}

static struct quicklist *repeat(struct quicklist_limits limits, struct slice text, size_t count) {
    struct quicklist *list = quicklist_new();
    for (size_t i = 0; i < count; i++) quicklist_push(&list, limits, LIST_HEAD, &text, 1);
    return list;
}

static void spine_comes_past_a_node_and_goes_at_half_of_one(void **state) {
    (void)state;
    const struct quicklist_limits limits = {.node_size = 10};
    struct quicklist *list = repeat(limits, SLICE("x"), 10);
    assert_false(quicklist_has_spine(list));
    quicklist_push(&list, limits, LIST_HEAD, &SLICE("y"), 1);
    assert_true(quicklist_has_spine(list));
    quicklist_drop(&list, limits, LIST_HEAD, 5);
    assert_true(quicklist_has_spine(list));
    quicklist_drop(&list, limits, LIST_HEAD, 1);
    assert_false(quicklist_has_spine(list));
    quicklist_free(list);
}

/* Three nodes of four elements have been thinned to the counts 2, 4 and 2. */
static void assert_nodes_after_insertion(size_t pivot, enum list_end side, const char *counts) {
    const struct quicklist_limits limits = {.node_size = 4};
    struct quicklist *list = quicklist_new();
    for (const char *letter = "aaxxbbbbccxx"; *letter; letter++) {
        struct slice text = slice_make(letter, 1);
        quicklist_push(&list, limits, LIST_TAIL, &text, 1);
    }
    assert_int_equal(quicklist_remove(&list, limits, LIST_HEAD, SLICE("x"), SIZE_MAX), 4);
    quicklist_insert(&list, limits, pivot, side, SLICE("new"));
    assert_int_equal(quicklist_node_count(list), strlen(counts));
    for (size_t i = 0; counts[i]; i++)
        assert_int_equal(quicklist_node(list, i)->count, counts[i] - '0');
    quicklist_free(list);
}

static void an_insertion_leaves_the_nodes_that_redis_has(void **state) {
    (void)state;
    const char *expected[] = {"342", "432", "234", "243"};
    for (size_t i = 0; i < COUNT_OF(expected); i++) {
        assert_nodes_after_insertion(2 + i, LIST_HEAD, expected[i]);
        assert_nodes_after_insertion(2 + i, LIST_TAIL, expected[i]);
    }
}

static void removing_joins_no_nodes_so_the_spine_stays(void **state) {
    (void)state;
    const struct quicklist_limits limits = {.node_size = 4};
    struct quicklist *list = repeat(limits, SLICE("x"), 3);
    const struct slice texts[] = {SLICE("a"), SLICE("b")};
    quicklist_push(&list, limits, LIST_TAIL, &texts[0], 1);
    quicklist_push(&list, limits, LIST_TAIL, &texts[1], 1);
    assert_int_equal(quicklist_remove(&list, limits, LIST_HEAD, SLICE("x"), SIZE_MAX), 3);
    assert_true(quicklist_has_spine(list));
    quicklist_free(list);
}

static void more_elements_than_a_node_can_count_are_kept(void **state) {
    (void)state;
    enum { COUNT = 70000 };
    struct slice *empties = mem_zalloc(COUNT * sizeof *empties);
    struct quicklist *list = quicklist_new();
    quicklist_push(&list, defaults, LIST_TAIL, empties, COUNT);
    assert_int_equal(quicklist_count(list), COUNT);
    quicklist_free(list);
    mem_free(empties);
}

static void memory_follows_the_elements(void **state) {
    (void)state;
    enum { COUNT = 50000, ENCODED_SIZE = 34 };
    const struct slice text = SLICE("a job of thirty-two bytes, or so");
    struct quicklist *list = repeat(defaults, text, COUNT);
    assert_in_range(quicklist_memory(list), COUNT * ENCODED_SIZE, COUNT * (ENCODED_SIZE + 1));

    for (size_t i = 0; i < COUNT; i += 500) quicklist_replace(&list, defaults, i, SLICE("kept"));
    assert_int_equal(quicklist_remove(&list, defaults, LIST_HEAD, text, SIZE_MAX), COUNT - 100);
    assert_int_equal(quicklist_node_count(list), 100);
    assert_in_range(quicklist_memory(list), 600, 100 * 128);
    quicklist_free(list);

    list = repeat((struct quicklist_limits){.node_size = -2, .compress_depth = 1}, text, COUNT);
    assert_in_range(quicklist_memory(list), 8 * KIB, COUNT * 2);
    quicklist_free(list);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(edits_match_an_array_under_any_limits),
        cmocka_unit_test(limits_may_change_between_edits),
        cmocka_unit_test(spine_comes_past_a_node_and_goes_at_half_of_one),
        cmocka_unit_test(an_insertion_leaves_the_nodes_that_redis_has),
        cmocka_unit_test(removing_joins_no_nodes_so_the_spine_stays),
        cmocka_unit_test(more_elements_than_a_node_can_count_are_kept),
        cmocka_unit_test(memory_follows_the_elements),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
