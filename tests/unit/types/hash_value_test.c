#include "engine/types/hash_value.h"

#include "base/alloc.h"
#include "tests/unit/support/collections.h"

struct model_field {
    bool exists;
    size_t value; /* the number whose name it holds */
    int64_t deadline_ms;
};

struct model {
    struct value hash;
    struct model_field *fields;
    size_t range;
    int64_t now_ms;
    struct random random;
};

static struct slice name_of(struct numbered_name *room, size_t number) {
    return numbered_name(room, number, number % 3 == 0);
}

static void check(const struct model *m) {
    size_t count = 0;
    for (size_t i = 0; i < m->range; i++) {
        struct numbered_name room;
        struct field field;
        assert_int_equal(hash_find(&m->hash, name_of(&room, i), &field), m->fields[i].exists);
        if (!m->fields[i].exists) continue;
        assert_slice_equal(field.value, name_of(&room, m->fields[i].value));
        assert_int_equal(field.deadline_ms, m->fields[i].deadline_ms);
        assert_true(hash_earliest_ms(&m->hash) <= field.deadline_ms);
        count++;
    }
    assert_int_equal(hash_count(&m->hash), count);
    struct hash_iterator it = {.hash = &m->hash};
    for (struct field field; hash_next(&it, &field);) count--;
    assert_int_equal(count, 0);
}

static void edit(struct model *m, bool with_deadlines) {
    size_t i = random_below(&m->random, m->range);
    struct model_field *field = &m->fields[i];
    struct numbered_name name_room, value_room;
    struct slice name = name_of(&name_room, i);
    int64_t deadline_ms = NO_DEADLINE;
    if (with_deadlines && !random_one_in(&m->random, 3))
        deadline_ms = m->now_ms + (int64_t)random_below(&m->random, 5000);

    uint64_t choice = random_below(&m->random, 6);
    if (choice == 0) {
        assert_int_equal(hash_remove(&m->hash, name), field->exists);
        field->exists = false;
        return;
    }
    if (choice == 1 && field->exists) {
        struct field found;
        if (deadline_ms != NO_DEADLINE) hash_allow_deadlines(&m->hash);
        assert_true(hash_find(&m->hash, name, &found));
        hash_set_deadline(&m->hash, &found, deadline_ms);
        field->deadline_ms = deadline_ms;
        return;
    }
    bool keeps = choice == 2;
    field->value = random_below(&m->random, 40);
    bool added = hash_put(&m->hash, name, name_of(&value_room, field->value),
                          keeps ? KEEP_DEADLINE : deadline_ms, collection_env());
    assert_int_equal(added, !field->exists);
    if (added || !keeps) field->deadline_ms = keeps ? NO_DEADLINE : deadline_ms;
    field->exists = true;
}

static void let_time_pass(struct model *m) {
    m->now_ms += 700;
    size_t due = 0, removed = 0;
    for (size_t i = 0; i < m->range; i++) {
        if (!m->fields[i].exists || m->fields[i].deadline_ms >= m->now_ms) continue;
        m->fields[i].exists = false;
        due++;
    }
    struct buffer names = {0};
    while (hash_earliest_ms(&m->hash) < m->now_ms) {
        size_t count = hash_remove_due(&m->hash, m->now_ms, 20, &names);
        assert_in_range(count, 0, 200);
        removed += count;
    }
    assert_int_equal(removed, due);
    for (struct cursor in = cursor_over(buffer_slice(&names)); in.left > 0; removed--) {
        struct field field;
        assert_false(hash_find(&m->hash, cursor_sized(&in), &field));
    }
    assert_int_equal(removed, 0);
    buffer_free(&names);
}

static void run(size_t range, bool with_deadlines, enum hash_encoding encoding) {
    struct model m = {.hash = hash_new(),
                      .fields = mem_zalloc(range * sizeof *m.fields),
                      .range = range,
                      .now_ms = 1800000000000,
                      .random = unit_random()};
    for (size_t round = 0; round < 5; round++) {
        for (size_t i = 0; i < MAX(range, (size_t)1000); i++) edit(&m, with_deadlines && round > 0);
        let_time_pass(&m);
        check(&m);
    }
    assert_int_equal(m.hash.encoding, encoding);
    assert_value_survives(&m.hash);
    value_free(&m.hash);
    mem_free(m.fields);
}

static void a_listpack_agrees_with_a_model(void **state) {
    (void)state;
    run(100, false, HASH_LISTPACK);
}

static void a_listpack_with_deadlines_agrees_with_a_model(void **state) {
    (void)state;
    run(100, true, HASH_LISTPACK_EX);
}

static void a_table_agrees_with_a_model(void **state) {
    (void)state;
    run(2000, true, HASH_TABLE);
}

static void a_pooled_table_agrees_with_a_model(void **state) {
    (void)state;
    run(60000, true, HASH_TABLE);
}

static void a_long_value_moves_deadlines_to_the_table(void **state) {
    (void)state;
    static const uint8_t zeros[65];
    struct value hash = hash_new();
    hash_put(&hash, SLICE("a"), slice_make(zeros, 64), 1234, collection_env());
    assert_int_equal(hash.encoding, HASH_LISTPACK_EX);
    hash_put(&hash, SLICE("a"), slice_make(zeros, 65), KEEP_DEADLINE, collection_env());
    assert_int_equal(hash.encoding, HASH_TABLE);
    struct field field;
    assert_true(hash_find(&hash, SLICE("a"), &field));
    assert_int_equal(field.deadline_ms, 1234);
    assert_true(hash_earliest_ms(&hash) <= 1234);
    value_free(&hash);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_listpack_agrees_with_a_model),
        cmocka_unit_test(a_listpack_with_deadlines_agrees_with_a_model),
        cmocka_unit_test(a_table_agrees_with_a_model),
        cmocka_unit_test(a_pooled_table_agrees_with_a_model),
        cmocka_unit_test(a_long_value_moves_deadlines_to_the_table),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
