#include "engine/keyspace/db.h"
#include "tests/unit/support/engine_rig.h"

static bool is_inline(const struct engine_rig *rig, const char *name) {
    return entry_value(table_get(&rig->engine->dbs[0]->entries, slice_of(name))).inline_size > 0;
}

static void a_collection_lies_in_its_entry_while_it_is_short(void **state) {
    struct engine_rig *rig = *state;
    static const struct {
        const char *add, *remove, *count;
    } types[] = {{"SADD k", "SREM k", "SCARD"}, {"ZADD k 1", "ZREM k", "ZCARD"}};
    for (size_t t = 0; t < COUNT_OF(types); t++) {
        for (unsigned i = 0; i < 100; i++) {
            assert_string_equal(engine_rig_send(rig, 0, "%s member%u", types[t].add, i), ":1");
            if (i < 10) assert_true(is_inline(rig, "k"));
        }
        assert_false(is_inline(rig, "k"));
        for (unsigned i = 3; i < 100; i++)
            assert_string_equal(engine_rig_send(rig, 0, "%s member%u", types[t].remove, i), ":1");
        assert_true(is_inline(rig, "k"));
        assert_string_equal(engine_rig_send(rig, 0, "%s k", types[t].count), ":3");
        assert_reply(rig, 0, "DEL k", ":1");
    }
}

static void an_inline_hash_follows_its_key_and_spares_its_copy(void **state) {
    struct engine_rig *rig = *state;
    assert_reply(rig, 0, "HSET a name ann", ":1");
    assert_reply(rig, 0, "EXPIRE a 100", ":1");
    assert_reply(rig, 0, "RENAME a longer", "+OK");
    assert_reply(rig, 0, "COPY longer twin", ":1");
    assert_reply(rig, 0, "HSET twin name bob", ":0");
    assert_true(is_inline(rig, "longer") && is_inline(rig, "twin"));
    assert_reply(rig, 0, "HGET longer name", "$3 ann");
    assert_reply(rig, 0, "HGET twin name", "$3 bob");
    assert_reply(rig, 0, "TTL twin", ":100");
}

/* Each expiry gives the hash a shorter entry, while the command has the key open twice. */
static void a_hash_that_moves_as_its_fields_expire_may_be_named_twice(void **state) {
    struct engine_rig *rig = *state;
    static const char *const cases[][2] = {{"RENAME h h", "+OK"},
                                           {"EXISTS h h", ":2"},
                                           {"COPY h other REPLACE", ":1"},
                                           {"SORT s BY *->rank GET *->rank", "*1 $1 7"}};
    assert_reply(rig, 0, "HSET h rank 7", ":1");
    assert_reply(rig, 0, "SADD s h", ":1");
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        assert_reply(rig, 0, "HSETEX h PX 1 FIELDS 1 fleeting value", ":1");
        engine_set_time(rig->engine, (rig->engine->now_ms + 2) * 1000);
        assert_reply(rig, 0, cases[i][0], cases[i][1]);
        assert_int_equal(rig->engine->stats.expired_fields, i + 1);
        assert_reply(rig, 0, "HGETALL h", "*2 $4 rank $1 7");
    }
}

static void an_inline_collection_may_be_both_source_and_destination(void **state) {
    struct engine_rig *rig = *state;
    assert_reply(rig, 0, "SADD s 1 2 3", ":3");
    assert_reply(rig, 0, "SMOVE s s 2", ":1");
    assert_reply(rig, 0, "SUNIONSTORE s s s", ":3");
    assert_reply(rig, 0, "SINTERSTORE s s s", ":3");
    assert_reply(rig, 0, "ZUNIONSTORE s 2 s s", ":3");
    assert_reply(rig, 0, "ZRANGESTORE s s 1 2", ":2");
    assert_reply(rig, 0, "GEOSEARCHSTORE s s FROMMEMBER 2 BYRADIUS 1 km", ":2");
    assert_true(is_inline(rig, "s"));
    assert_reply(rig, 0, "SORT s DESC STORE s", ":2");
    assert_reply(rig, 0, "LRANGE s 0 -1", "*2 $1 3 $1 2");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        ENGINE_RIG_TEST(a_collection_lies_in_its_entry_while_it_is_short),
        ENGINE_RIG_TEST(an_inline_hash_follows_its_key_and_spares_its_copy),
        ENGINE_RIG_TEST(a_hash_that_moves_as_its_fields_expire_may_be_named_twice),
        ENGINE_RIG_TEST(an_inline_collection_may_be_both_source_and_destination),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
