#include "engine/struct/stream_log.h"

#include "tests/unit/support/collections.h"

enum { MOST_FIELDS = 3, STEPS = 12000 };

/* An entry's fields follow from its ID, so the model is an array of IDs. */
struct sample {
    struct numbered_name rooms[2 * MOST_FIELDS];
    struct slice texts[2 * MOST_FIELDS];
};

static struct stream_fields fields_of(struct sample *sample, struct stream_id id) {
    size_t shape = id.ms % 7 < 5 ? 1 : id.ms % 7, count = 1 + shape % MOST_FIELDS;
    for (size_t i = 0; i < 2 * count; i++)
        sample->texts[i] = numbered_name(&sample->rooms[i], i % 2 ? id.ms + id.sequence : shape + i,
                                         id.sequence % 2 && i % 2);
    return (struct stream_fields){sample->texts, count};
}

static void append(struct stream_log *log, struct stream_limits limits, struct stream_id id) {
    struct sample sample;
    stream_log_append(log, limits, id, fields_of(&sample, id));
}

static void assert_entry(struct stream_entry *entry, struct stream_id id) {
    struct sample sample;
    struct stream_fields fields = fields_of(&sample, id);
    assert_true(stream_id_equal(entry->id, id));
    assert_int_equal(entry->field_count, fields.count);
    for (size_t i = 0; i < fields.count; i++) {
        struct slice name, value;
        stream_entry_next_field(entry, &name, &value);
        assert_slice_equal(name, fields.texts[2 * i]);
        assert_slice_equal(value, fields.texts[2 * i + 1]);
    }
}

struct trial {
    struct random random;
    struct stream_limits limits;
    struct stream_log log;
    struct stream_id ids[STEPS], last;
    size_t count;
};

/* One that is there, or one close by. */
static struct stream_id some_id(struct trial *t, size_t among) {
    struct stream_id id =
        t->count ? t->ids[random_below(&t->random, MIN(among, t->count))] : t->last;
    if (random_one_in(&t->random, 4)) stream_id_increment(&id);
    if (random_one_in(&t->random, 4)) stream_id_decrement(&id);
    return id;
}

static size_t count_below(const struct trial *t, struct stream_id id) {
    size_t count = 0;
    while (count < t->count && stream_id_less(t->ids[count], id)) count++;
    return count;
}

static void forget(struct trial *t, size_t first, size_t count) {
    t->count -= count;
    memmove(&t->ids[first], &t->ids[first + count], (t->count - first) * sizeof *t->ids);
}

static void try_append(struct trial *t) {
    if (random_one_in(&t->random, 3))
        t->last = (struct stream_id){t->last.ms + 1 + random_below(&t->random, 300), 0};
    t->last.sequence += 1 + random_below(&t->random, 200);
    append(&t->log, t->limits, t->ids[t->count++] = t->last);
}

static void try_remove(struct trial *t) {
    struct stream_id id = some_id(t, SIZE_MAX);
    size_t at = count_below(t, id);
    bool present = at < t->count && stream_id_equal(t->ids[at], id);
    struct stream_entry entry;
    assert_int_equal(stream_log_find(&t->log, id, &entry), present);
    assert_int_equal(stream_log_remove(&t->log, id), present);
    if (present) forget(t, at, 1);
}

static void try_trim(struct trial *t, size_t reach) {
    struct stream_trim trim = {.keep =
                                   t->count - random_below(&t->random, MIN(t->count, reach) + 1),
                               .below = some_id(t, reach),
                               .by_id = random_one_in(&t->random, 2),
                               .whole_nodes = random_one_in(&t->random, 2)};
    size_t due = trim.by_id ? count_below(t, trim.below) : t->count - trim.keep;
    size_t removed = stream_log_trim(&t->log, &trim);
    assert_in_range(removed, trim.whole_nodes ? 0 : due, due);
    forget(t, 0, removed);
}

static void check_range(const struct trial *t, const struct stream_log *log, struct stream_id low,
                        struct stream_id high, bool reverse) {
    struct stream_reader reader = stream_log_range(log, low, high, reverse);
    struct stream_entry entry;
    for (size_t i = 0; i < t->count; i++) {
        struct stream_id id = t->ids[reverse ? t->count - 1 - i : i];
        if (stream_id_less(id, low) || stream_id_less(high, id)) continue;
        assert_true(stream_read(&reader, &entry));
        assert_entry(&entry, id);
    }
    assert_false(stream_read(&reader, &entry));
}

/* Goes on with a log that was copied, or saved and loaded. */
static void rebuild(struct trial *t) {
    struct stream_log rebuilt = {0};
    if (random_one_in(&t->random, 2)) {
        stream_log_copy(&rebuilt, &t->log);
    } else {
        struct buffer saved = {0};
        for (const struct stream_node *n = t->log.head; n; n = n->next) stream_node_save(n, &saved);
        for (struct cursor in = cursor_over(buffer_slice(&saved)); in.left > 0;) {
            struct stream_node *node = stream_node_load(&in);
            assert_non_null(node);
            stream_log_append_node(&rebuilt, node);
        }
        buffer_free(&saved);
    }
    stream_log_clear(&t->log);
    t->log = rebuilt;
    check_range(t, &t->log, STREAM_ID_MIN, STREAM_ID_MAX, false);
}

static void run_trial(struct trial *t, size_t trim_reach) {
    for (size_t step = 0; step < STEPS; step++) {
        uint64_t choice = random_below(&t->random, 200);
        if (choice < 130) {
            try_append(t);
        } else if (choice < 180) {
            try_remove(t);
        } else if (choice < 195) {
            try_trim(t, trim_reach);
        } else if (choice < 199) {
            struct stream_id low = some_id(t, SIZE_MAX);
            check_range(t, &t->log, low, some_id(t, SIZE_MAX), choice % 2);
        } else {
            rebuild(t);
        }
        assert_int_equal(t->log.count, t->count);
    }
    stream_log_clear(&t->log);
}

static void log_matches_an_array_under_any_limits(void **state) {
    (void)state;
    static const struct stream_limits limits[] = {{4096, 100}, {0, 1}, {0, 4}, {300, 0}, {0, 0}};
    struct random random = unit_random();
    struct trial *t = test_malloc(sizeof *t);
    for (size_t i = 0; i < 2 * COUNT_OF(limits); i++) {
        *t =
            (struct trial){.random = {random_next(&random)}, .limits = limits[i / 2], .last.ms = 1};
        run_trial(t, i % 2 ? 8 : 100);
    }
    test_free(t);
}

static void approximate_trim_takes_whole_nodes_within_its_limit(void **state) {
    (void)state;
    struct stream_log log = {0};
    for (uint64_t ms = 1; ms <= 95; ms++)
        append(&log, (struct stream_limits){.node_entries = 10}, (struct stream_id){ms, 0});
    assert_int_equal(stream_log_node_count(&log), 10);
    struct stream_trim trim = {.keep = 40, .whole_nodes = true, .limit = 29};
    assert_int_equal(stream_log_trim(&log, &trim), 20);
    trim.limit = 0;
    assert_int_equal(stream_log_trim(&log, &trim), 30);
    trim = (struct stream_trim){.by_id = true, .below = {70, 0}, .whole_nodes = true};
    assert_int_equal(stream_log_trim(&log, &trim), 10);
    stream_log_clear(&log);
}

static void node_with_ids_out_of_order_or_bytes_missing_is_refused(void **state) {
    (void)state;
    /* Base 5-0, last 7-0, 2 added, its size in a listpack, 2 entries; a name, and two entries. */
    uint8_t saved[] = {5, 0, 7, 0, 2, 40, 2, 13, 1, 1, 'f', 0, 0, 0, 1, 'a', 2, 0, 0, 1, 'b'};
    struct cursor in = cursor_over(slice_make(saved, sizeof saved));
    struct stream_node *node = stream_node_load(&in);
    assert_non_null(node);
    stream_node_free(node);
    static const uint8_t faults[][2] = {{0, 0},  {2, 6},  {4, 1},  {6, 1}, {6, 0},
                                        {7, 12}, {16, 0}, {18, 1}, {19, 2}};
    for (size_t i = 0; i < COUNT_OF(faults); i++) {
        uint8_t damaged[sizeof saved];
        memcpy(damaged, saved, sizeof saved);
        damaged[faults[i][0]] = faults[i][1];
        in = cursor_over(slice_make(damaged, sizeof damaged));
        assert_null(stream_node_load(&in));
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(log_matches_an_array_under_any_limits),
        cmocka_unit_test(approximate_trim_takes_whole_nodes_within_its_limit),
        cmocka_unit_test(node_with_ids_out_of_order_or_bytes_missing_is_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
