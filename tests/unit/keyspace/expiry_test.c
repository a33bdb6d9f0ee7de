#include "engine/keyspace/db.h"
#include "engine/keyspace/snapshot.h"
#include "engine/replay.h"
#include "tests/unit/support/engine_rig.h"

static void key_lives_until_its_deadline_has_passed(void **state) {
    struct engine_rig *rig = *state;
    assert_reply(rig, 0, "SET k v PX 10", "+OK");
    engine_set_time(rig->engine, (RIG_START_MS + 10) * 1000);
    assert_reply(rig, 0, "PTTL k", ":0");
    engine_set_time(rig->engine, (RIG_START_MS + 11) * 1000);
    assert_reply(rig, 0, "KEYS *", "*0");
    assert_reply(rig, 0, "GET k", "$-1");
    assert_reply(rig, 0, "DBSIZE", ":0");
    assert_int_equal(rig->engine->stats.expired_keys, 1);
}

static void unread_keys_go_within_a_sweep_period_among_many_later_ones(void **state) {
    struct engine_rig *rig = *state;
    for (unsigned i = 0; i < 50000; i++) engine_rig_send(rig, 0, "SET late%u v EX 1000", i);
    assert_reply(rig, 1, "SELECT 9", "+OK");
    for (unsigned i = 0; i < 20; i++) {
        engine_rig_send(rig, 0, "PEXPIRE late%u %u", i, 100 * i + 10);
        engine_rig_send(rig, 1, "SET other%u v PX %u", i, 100 * i + 10);
    }
    for (unsigned i = 1; i <= 20; i++) {
        for (unsigned ms = 0; ms < 100; ms += 10) engine_rig_advance(rig, 10);
        assert_int_equal(rig->engine->dbs[0]->entries.count, 50000 - i);
        assert_int_equal(rig->engine->dbs[9]->entries.count, 20 - i);
    }
}

static void mass_expiry_is_done_in_slices(void **state) {
    struct engine_rig *rig = *state;
    for (unsigned i = 0; i < 50000; i++) engine_rig_send(rig, 0, "SET k%u v PX 5", i);
    engine_set_time(rig->engine, (RIG_START_MS + 100) * 1000);
    assert_int_equal(engine_tick(rig->engine), rig->engine->now_ms);
    assert_in_range(rig->engine->stats.expired_keys, 1, 5000);
    engine_rig_advance(rig, 0);
    assert_reply(rig, 0, "DBSIZE", ":0");
    assert_int_equal(rig->engine->dbs[0]->deadline_count, 0);
}

static void a_hash_that_is_all_due_goes_whole_and_one_survivor_keeps_it(void **state) {
    struct engine_rig *rig = *state;
    for (unsigned i = 0; i < 2000; i++)
        engine_rig_send(rig, 0, "HSETEX h%u PX 5 FIELDS 1 f%u v", i % 2, i);
    assert_reply(rig, 0, "HPEXPIRE h1 100 FIELDS 1 f777", "*1 :1");
    engine_set_time(rig->engine, (RIG_START_MS + 100) * 1000);
    size_t logged = rig->engine->effects.bytes.size;
    assert_reply(rig, 0, "EXISTS h0", ":0");
    assert_in_range(rig->engine->effects.bytes.size - logged, 1, 32);
    assert_reply(rig, 0, "HKEYS h1", "*1 $4 f777");
    assert_int_equal(rig->engine->stats.expired_fields, 1999);
}

enum { MANY_DUE = 5000 };

static void add_fields_that_will_be_due(struct engine_rig *rig) {
    for (unsigned i = 0; i < MANY_DUE; i++)
        engine_rig_send(rig, 0, "HSETEX h PX 5 FIELDS 1 due%u v", i);
}

/* Returns how many bytes it took to log the expiry. */
static size_t expire_leaving(struct engine_rig *rig, const char *count) {
    struct effects *log = &rig->engine->effects;
    size_t logged = log->bytes.size;
    engine_set_time(rig->engine, (RIG_START_MS + 100) * 1000);
    assert_reply(rig, 0, "HLEN h", count);
    assert_int_equal(rig->engine->stats.expired_fields, MANY_DUE);

    struct engine *twin = engine_rig_new_engine();
    struct replay *r = replay_begin(twin, (struct replay_filter){0});
    struct error err;
    assert_int_equal(replay_payload(r, effects_pending(log).payload, 1, log->unit_count, &err),
                     STATUS_OK);
    replay_end(r);
    assert_int_equal(engine_digest(twin), engine_digest(rig->engine));
    engine_free(twin);
    return log->bytes.size - logged;
}

static void few_survivors_are_logged_in_place_of_many_due_fields(void **state) {
    struct engine_rig *rig = *state;
    add_fields_that_will_be_due(rig);
    assert_reply(rig, 0, "HSET h lasting a", ":1");
    assert_reply(rig, 0, "HSETEX h PX 100 FIELDS 1 last-moment b", ":1");
    assert_reply(rig, 0, "PEXPIRE h 1000", ":1");
    assert_in_range(expire_leaving(rig, ":2"), 1, 128);
    assert_reply(rig, 0, "HMGET h lasting last-moment", "*2 $1 a $1 b");
    assert_reply(rig, 0, "OBJECT ENCODING h", "$9 hashtable");
    assert_reply(rig, 0, "PTTL h", ":900");
    engine_rig_advance(rig, 100);
    assert_int_equal(rig->engine->stats.expired_fields, MANY_DUE + 1);
}

static void a_big_survivor_is_not_logged_again(void **state) {
    struct engine_rig *rig = *state;
    add_fields_that_will_be_due(rig);
    engine_rig_send(rig, 0, "HSET h big %0*d", 100 * MANY_DUE, 0);
    assert_in_range(expire_leaving(rig, ":1"), MANY_DUE, 10 * MANY_DUE);
}

static void a_checkpoint_keeps_the_due_fields_of_a_hash_that_is_rebuilt(void **state) {
    struct engine_rig *rig = *state;
    add_fields_that_will_be_due(rig);
    assert_reply(rig, 0, "HSET h lasting a", ":1");
    struct snapshot *snapshot = snapshot_begin(rig->engine);
    struct snapshot_block block = {0};
    assert_true(snapshot_next(snapshot, &block));
    size_t saved = block.bytes.size;
    assert_in_range(expire_leaving(rig, ":1"), 1, 64);
    while (snapshot_next(snapshot, &block)) saved += block.bytes.size;
    assert_in_range(saved, 15 * MANY_DUE, 17 * MANY_DUE);
    snapshot_end(snapshot);
    buffer_free(&block.bytes);
}

static void expiry_is_logged_but_holds_no_reply_back(void **state) {
    struct engine_rig *rig = *state;
    assert_reply(rig, 0, "SET k v PX 5", "+OK");
    engine_rig_advance(rig, 100);
    assert_int_equal(rig->engine->effects.lsn, 2);
    assert_int_equal(rig->engine->effects.visible_lsn, 1);
}

static void deadline_follows_a_renamed_key_into_a_swapped_database(void **state) {
    struct engine_rig *rig = *state;
    assert_reply(rig, 0, "MSET a 1 b 2", "+OK");
    assert_reply(rig, 0, "PEXPIRE a 200", ":1");
    assert_reply(rig, 0, "RENAME a b", "+OK");
    assert_reply(rig, 0, "SWAPDB 0 3", "+OK");
    engine_rig_advance(rig, 300);
    assert_int_equal(rig->engine->dbs[3]->entries.count, 0);
}

static void sweeps_go_on_after_the_clock_is_set_back(void **state) {
    struct engine_rig *rig = *state;
    engine_rig_advance(rig, 0);
    engine_rig_advance(rig, -3600000);
    assert_reply(rig, 0, "SET k v PX 5", "+OK");
    engine_rig_advance(rig, 100);
    assert_reply(rig, 0, "DBSIZE", ":0");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        ENGINE_RIG_TEST(key_lives_until_its_deadline_has_passed),
        ENGINE_RIG_TEST(unread_keys_go_within_a_sweep_period_among_many_later_ones),
        ENGINE_RIG_TEST(mass_expiry_is_done_in_slices),
        ENGINE_RIG_TEST(a_hash_that_is_all_due_goes_whole_and_one_survivor_keeps_it),
        ENGINE_RIG_TEST(few_survivors_are_logged_in_place_of_many_due_fields),
        ENGINE_RIG_TEST(a_big_survivor_is_not_logged_again),
        ENGINE_RIG_TEST(a_checkpoint_keeps_the_due_fields_of_a_hash_that_is_rebuilt),
        ENGINE_RIG_TEST(expiry_is_logged_but_holds_no_reply_back),
        ENGINE_RIG_TEST(deadline_follows_a_renamed_key_into_a_swapped_database),
        ENGINE_RIG_TEST(sweeps_go_on_after_the_clock_is_set_back),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
