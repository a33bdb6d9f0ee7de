#include "base/alloc.h"
#include "engine/types/set_algebra.h"
#include "tests/unit/support/collections.h"

/* A set beside its model: `has[i]` says whether the name of `i` is a member. */
struct model {
    struct value set;
    bool *has;
    size_t range, count;
    size_t integers; /* Numbers below this are named by their digits. */
};

static struct model model_new(size_t range, size_t integers) {
    return (struct model){.set = set_new(0, collection_env()),
                          .has = mem_zalloc(range),
                          .range = range,
                          .integers = integers};
}

static void model_free(struct model *m) {
    value_free(&m->set);
    mem_free(m->has);
}

static void model_put(struct model *m, size_t i, bool present) {
    struct numbered_name room;
    struct slice name = numbered_name(&room, i, i < m->integers);
    bool changed = present ? set_add(&m->set, name, collection_env()) : set_remove(&m->set, name);
    assert_int_equal(changed, m->has[i] != present);
    m->count = m->count + present - m->has[i];
    m->has[i] = present;
}

static void model_check(const struct model *m) {
    struct numbered_name room;
    for (size_t i = 0; i < m->range; i++)
        assert_int_equal(set_contains(&m->set, numbered_name(&room, i, i < m->integers)),
                         m->has[i]);
    size_t seen = 0;
    struct set_iterator it = {.set = &m->set};
    for (struct slice member; set_next(&it, &member); seen++)
        assert_true(set_contains(&m->set, member));
    assert_int_equal(seen, m->count);
    assert_int_equal(set_count(&m->set), m->count);
}

static void every_encoding_agrees_with_a_model(void **state) {
    (void)state;
    static const struct {
        size_t range, integers;
        enum set_encoding encoding;
    } cases[] = {{500, 500, SET_INTSET},
                 {120, 60, SET_LISTPACK},
                 {2000, 2000, SET_TABLE},
                 {2000, 500, SET_TABLE}};
    struct random random = unit_random();
    for (size_t c = 0; c < COUNT_OF(cases); c++) {
        struct model m = model_new(cases[c].range, cases[c].integers);
        for (size_t step = 1; step <= 10000; step++) {
            model_put(&m, random_below(&random, m.range), !random_one_in(&random, 3));
            if (step % 1000 == 0) model_check(&m);
        }
        assert_int_equal(m.set.encoding, cases[c].encoding);
        assert_value_survives(&m.set);
        model_free(&m);
    }
}

static void a_set_that_shrinks_gives_its_memory_back(void **state) {
    (void)state;
    struct model m = model_new(200000, 0);
    for (size_t i = 0; i < m.range; i++) model_put(&m, i, true);
    assert_value_survives(&m.set);
    size_t full = set_type.memory(&m.set);

    for (size_t i = 0; i < m.range; i++) model_put(&m, i, i % 11 == 0);
    model_check(&m);
    assert_in_range(set_type.memory(&m.set), 1, full / 3);

    for (size_t i = 0; i < m.range; i++) model_put(&m, i, i % 1100 == 0);
    model_check(&m);
    assert_in_range(set_type.memory(&m.set), 1, full / 200);
    model_free(&m);
}

static void a_set_of_middling_size_wastes_little_whether_it_grows_or_shrinks(void **state) {
    (void)state;
    struct model m = model_new(5000, 0);
    size_t payload = 0;
    for (size_t i = 0; i < m.range; i++) {
        struct numbered_name room;
        payload += numbered_name(&room, i, false).size;
        model_put(&m, i, true);
    }
    size_t full = set_type.memory(&m.set);
    assert_in_range(full, payload, payload + 18 * m.range);
    for (size_t i = 0; i < m.range; i++) model_put(&m, i, i % 10 == 0);
    model_check(&m);
    assert_in_range(set_type.memory(&m.set), 1, full / 3);
    model_free(&m);
}

enum { MOST_SETS = 6, RANGE = 1500 };

static void check_operation(set_operation *operation, const struct model *inputs, size_t count) {
    struct model result = model_new(RANGE, inputs[0].integers);
    struct value sets[MOST_SETS];
    for (size_t s = 0; s < count; s++)
        sets[s] = inputs[s].count ? inputs[s].set : (struct value){0};
    struct value combined = operation(sets, count, collection_env());
    if (combined.object) {
        value_free(&result.set);
        result.set = combined;
    }
    for (size_t i = 0; i < RANGE; i++) {
        size_t holders = 0;
        for (size_t s = 0; s < count; s++) holders += inputs[s].has[i];
        if (operation == set_intersection) result.has[i] = holders == count;
        if (operation == set_union) result.has[i] = holders > 0;
        if (operation == set_difference) result.has[i] = holders == 1 && inputs[0].has[i];
        result.count += result.has[i];
    }
    model_check(&result);
    model_free(&result);
}

static void algebra_agrees_with_a_model_across_encodings(void **state) {
    (void)state;
    static const size_t reaches[] = {0, 10, 100, 100, 400, 400, RANGE, RANGE};
    struct random random = unit_random();
    for (size_t round = 0; round < 100; round++) {
        struct model inputs[MOST_SETS];
        size_t count = 1 + random_below(&random, MOST_SETS);
        size_t integers = reaches[random_below(&random, COUNT_OF(reaches))];
        for (size_t s = 0; s < count; s++) {
            inputs[s] = model_new(RANGE, integers);
            size_t reach = reaches[random_below(&random, COUNT_OF(reaches))];
            for (size_t i = 0; i < reach; i++) model_put(&inputs[s], i, !random_one_in(&random, 4));
        }
        size_t owned = count;
        if (count < MOST_SETS && random_one_in(&random, 4))
            inputs[count++] = inputs[random_below(&random, owned)];
        check_operation(set_intersection, inputs, count);
        check_operation(set_union, inputs, count);
        check_operation(set_difference, inputs, count);
        for (size_t s = 0; s < owned; s++) model_free(&inputs[s]);
    }
}

static void big_tables_of_any_shape_intersect_exactly(void **state) {
    (void)state;
    struct random random = unit_random();
    for (size_t range = 600; range < 40000; range += range / 4) {
        struct model a = model_new(range, 0), b = model_new(range, 0);
        size_t shared = 0, thinning = 2 + random_below(&random, 3);
        for (size_t i = 0; i < range; i++) {
            model_put(&a, i, !random_one_in(&random, 10));
            model_put(&b, i, true);
        }
        for (size_t i = 0; i < range; i++) {
            model_put(&b, i, random_one_in(&random, thinning));
            shared += a.has[i] && b.has[i];
        }
        struct value sets[] = {a.set, b.set}, twice[] = {a.set, a.set};
        assert_int_equal(set_intersect(sets, 2, SIZE_MAX, NULL, NULL), shared);
        assert_int_equal(set_intersect(twice, 2, SIZE_MAX, NULL, NULL), a.count);
        model_free(&a);
        model_free(&b);
    }
}

static bool loads(struct slice chunk) {
    struct value set = {0};
    struct cursor in = cursor_over(chunk);
    bool loaded = set_type.load(&set, &in, chunk.size, collection_env());
    value_free(&set);
    return loaded;
}

static void unsound_chunks_are_refused(void **state) {
    (void)state;
    assert_true(loads(SLICE("\2\2\1x\1y")));
    assert_false(loads(SLICE("\2\2\1x\1x")));            /* a member twice */
    assert_false(loads(SLICE("\2\2\1x\2y")));            /* cut short */
    assert_false(loads(SLICE("\2\xff\xff\xff\x7f\1x"))); /* promises more than is there */
    assert_true(loads(SLICE("\1\x0b\0\0\0\2\0\5\1\6\1\xff")));
    assert_false(loads(SLICE("\1\x0b\0\0\0\2\0\5\1\5\1\xff"))); /* a member twice */
    assert_false(loads(SLICE("\1\7\0\0\0\0\0\xff")));           /* empty */
    assert_false(loads(SLICE("\3\2\1x\1y")));                   /* no such encoding */
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_encoding_agrees_with_a_model),
        cmocka_unit_test(a_set_that_shrinks_gives_its_memory_back),
        cmocka_unit_test(a_set_of_middling_size_wastes_little_whether_it_grows_or_shrinks),
        cmocka_unit_test(algebra_agrees_with_a_model_across_encodings),
        cmocka_unit_test(big_tables_of_any_shape_intersect_exactly),
        cmocka_unit_test(unsound_chunks_are_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
