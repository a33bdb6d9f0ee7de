#include "engine/types/stream_value.h"

#include "tests/unit/support/collections.h"

enum { ID_COUNT = 12000, CONSUMER_COUNT = 5, NOBODY = CONSUMER_COUNT };

/* In order, from many in one millisecond up to times that a double cannot tell apart. */
static struct stream_id id_numbered(size_t number) {
    if (number < ID_COUNT / 2) return (struct stream_id){1800000000000, number};
    return (struct stream_id){UINT64_MAX - ID_COUNT + number / 3, number % 3};
}

static struct stream_consumer *consumer_numbered(struct stream_group *group, size_t number) {
    struct numbered_name room;
    struct slice name = numbered_name(&room, number, true);
    struct stream_consumer *added = stream_consumer_add(group, name, 7);
    return added ? added : stream_consumer_find(group, name);
}

static void check_pending(struct stream_group *group, const uint8_t *owners) {
    size_t rank = 0, ranks[CONSUMER_COUNT] = {0};
    for (size_t i = 0; i < ID_COUNT; i++) {
        assert_int_equal(stream_index_count_below(&group->pending, id_numbered(i), false), rank);
        const struct stream_pending *pending = stream_pending_find(group, id_numbered(i));
        assert_int_equal(pending != NULL, owners[i] != NOBODY);
        if (!pending) continue;
        const struct stream_consumer *owner = consumer_numbered(group, owners[i]);
        assert_ptr_equal(pending->consumer, owner);
        assert_ptr_equal(stream_pending_at(&group->pending, rank++), pending);
        assert_ptr_equal(stream_pending_at(&owner->pending, ranks[owners[i]]++), pending);
    }
    for (size_t i = 0; i < CONSUMER_COUNT; i++)
        assert_int_equal(consumer_numbered(group, i)->pending.count, ranks[i]);
}

static void give(struct stream_group *group, uint8_t *owners, size_t number, size_t owner) {
    struct stream_pending *pending = stream_pending_find(group, id_numbered(number));
    if (owner == NOBODY) {
        if (pending) stream_pending_remove(group, pending);
    } else {
        struct stream_consumer *consumer = consumer_numbered(group, owner);
        assert_int_equal(pending == NULL, owners[number] == NOBODY);
        stream_pending_deliver(group, id_numbered(number), number % 2 ? pending : NULL, consumer, 0,
                               number);
    }
    owners[number] = (uint8_t)owner;
}

static void pending_lists_match_a_table_of_owners_and_survive_saving(void **state) {
    (void)state;
    struct random random = unit_random();
    struct value v = stream_new();
    struct stream *s = v.object;
    stream_group_add(&s->groups, SLICE("a"), STREAM_ID_MAX, 3);
    struct stream_group *group = stream_group_add(&s->groups, SLICE("b"), STREAM_ID_MIN, -1);
    consumer_numbered(stream_group_add(&s->groups, SLICE("c"), STREAM_ID_MIN, 0), 1);
    uint8_t owners[ID_COUNT];
    memset(owners, NOBODY, sizeof owners);
    for (size_t i = 0; i < ID_COUNT; i++) {
        const struct slice texts[] = {SLICE("name"), SLICE("value")};
        s->last_id = id_numbered(i);
        s->entries_added++;
        stream_log_append(&s->log, (struct stream_limits){.node_entries = 100}, s->last_id,
                          (struct stream_fields){texts, 1});
        give(group, owners, i, i % CONSUMER_COUNT);
    }
    for (size_t round = 0; round < CONSUMER_COUNT; round++) {
        stream_consumer_remove(group, consumer_numbered(group, round));
        for (size_t i = 0; i < ID_COUNT; i++)
            if (owners[i] == round) owners[i] = NOBODY;
        for (size_t step = 0; step < ID_COUNT / 2; step++) {
            size_t number = random_below(&random, ID_COUNT);
            give(group, owners, number, random_below(&random, NOBODY + 1));
        }
        check_pending(group, owners);
    }
    assert_value_survives(&v);
    value_free(&v);
}

static bool loads(struct slice chunk) {
    struct value v = {.type = TYPE_STREAM};
    struct cursor in = cursor_over(chunk);
    bool loaded = stream_type.load(&v, &in, chunk.size, collection_env());
    value_free(&v);
    return loaded;
}

#define COUNTERS "S\5\0\0\0\2"
#define NODE(ms) "N" ms "\0" ms "\0\1\40\1\10\1\1f\0\0\0\1v"
#define GROUP(name) "G\1" name "\5\0\1"
#define CONSUMER(name) "C\1" name "\7\7"
#define PENDING "P\0\5\0\7\1"

static void only_records_that_make_a_sound_stream_load(void **state) {
    (void)state;
    assert_true(loads(SLICE(COUNTERS NODE("\4") NODE("\5") GROUP("g") CONSUMER("x") PENDING)));
    const struct slice unsound[] = {
        SLICE(NODE("\4")),
        SLICE(COUNTERS COUNTERS),
        SLICE(COUNTERS NODE("\6")),
        SLICE(COUNTERS NODE("\4") NODE("\4")),
        SLICE(COUNTERS NODE("\3") NODE("\4") NODE("\5")),
        SLICE(COUNTERS GROUP("g") GROUP("g")),
        SLICE(COUNTERS GROUP("h") GROUP("g")),
        SLICE(COUNTERS CONSUMER("x")),
        SLICE(COUNTERS GROUP("g") PENDING),
        SLICE(COUNTERS GROUP("g") CONSUMER("y") CONSUMER("x")),
        SLICE(COUNTERS GROUP("g") CONSUMER("x") PENDING CONSUMER("y") PENDING),
        SLICE(COUNTERS GROUP("g") CONSUMER("x") "P\0\5"),
        SLICE(COUNTERS GROUP("g") CONSUMER("x") "P\1\5\0\7\1"),
    };
    for (size_t i = 0; i < COUNT_OF(unsound); i++) assert_false(loads(unsound[i]));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(pending_lists_match_a_table_of_owners_and_survive_saving),
        cmocka_unit_test(only_records_that_make_a_sound_stream_load),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
