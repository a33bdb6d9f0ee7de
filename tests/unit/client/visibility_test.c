/* The rig's engine has no log, so nothing is ever committed: a reply waits for all that it shows.
 */
#include "tests/unit/support/engine_rig.h"

/* What a new client would wait for after these commands, which are apart by semicolons. */
static struct commit_point awaited_after(struct engine_rig *rig, const char *commands) {
    rig->clients[1].awaited = (struct commit_point){0};
    for (const char *at = commands; *at; at += strspn(at, "; ")) {
        int size = (int)strcspn(at, ";");
        engine_rig_send(rig, 1, "%.*s", size, at);
        at += size;
    }
    return rig->clients[1].awaited;
}

static void reply_waits_for_the_last_write_that_it_could_reveal(void **state) {
    struct engine_rig *rig = *state;
    const char *const writes[] = {"SET a 1", "SET gone 1", "DEL gone", "RPUSH ids a", "SET z 1"};
    for (size_t i = 0; i < COUNT_OF(writes); i++) engine_rig_send(rig, 0, "%s", writes[i]);
    const struct {
        const char *commands;
        uint64_t lsn;
    } cases[] = {
        {"GET a", 1},
        {"GET untouched", 0},
        {"GET gone", 3},
        {"SETNX a 2", 1},
        {"LLEN a", 1},
        {"MGET a gone", 3},
        {"SORT_RO untouched", 0},
        {"SORT_RO ids BY nosort GET *", 4},
        {"EVAL return(redis.call('get','gone')) 0", 3},
        {"EVAL return(1) 1 a", 0},
        {"MULTI; GET a; EXEC", 1},
        {"DBSIZE", 5},
        {"SCAN 0", 5},
        {"EVAL return(redis.call('dbsize')) 0", 5},
        {"PING; TIME; PUBLISH c m; SELECT 0", 0},
        {"SET new 1", 6},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        assert_int_equal(awaited_after(rig, cases[i].commands).lsn, cases[i].lsn);
}

static void flush_and_swap_concern_every_key_of_their_databases(void **state) {
    struct engine_rig *rig = *state;
    engine_rig_send(rig, 0, "SET a 1");
    engine_rig_send(rig, 0, "FLUSHDB");
    assert_int_equal(awaited_after(rig, "GET b").lsn, 2);
    assert_int_equal(awaited_after(rig, "SELECT 1; GET b").lsn, 0);
    engine_rig_send(rig, 0, "SWAPDB 1 2");
    assert_int_equal(awaited_after(rig, "GET b").lsn, 3);
}

static void message_carries_its_unit_and_its_publishers_earlier_writes(void **state) {
    struct engine_rig *rig = *state;
    engine_rig_send(rig, 2, "SUBSCRIBE c");
    engine_rig_send(rig, 0, "SET other 1");
    awaited_after(rig, "PUBLISH c alone");
    assert_int_equal(rig->clients[2].awaited.lsn, 0);
    awaited_after(rig, "SET a 1; PUBLISH c done");
    assert_int_equal(rig->clients[2].awaited.lsn, 2);
    awaited_after(rig, "MULTI; PUBLISH c first; SET a 2; EXEC");
    assert_int_equal(rig->clients[2].awaited.lsn, 3);
}

static void broken_watch_carries_its_cause(void **state) {
    struct engine_rig *rig = *state;
    engine_rig_send(rig, 1, "WATCH a b");
    engine_rig_send(rig, 0, "SET b 1");
    engine_rig_send(rig, 0, "SET other 1");
    assert_int_equal(awaited_after(rig, "MULTI; EXEC").lsn, 1);
}

static void relax(struct engine_rig *rig, const char *patterns) {
    struct error err;
    assert_false(setting_parse(settings_find(engine_setting_table, SLICE("relaxed-keys")),
                               &rig->engine->settings, slice_of(patterns), &err));
}

static void assert_awaits(struct engine_rig *rig, const char *commands, uint64_t lsn,
                          uint64_t relaxed_lsn) {
    struct commit_point awaited = awaited_after(rig, commands);
    assert_int_equal(awaited.lsn, lsn);
    assert_int_equal(awaited.relaxed_lsn, relaxed_lsn);
}

static void unit_is_relaxed_only_if_all_its_writes_are(void **state) {
    struct engine_rig *rig = *state;
    relax(rig, "cache:* tmp:?");
    assert_awaits(rig, "MSET cache:a 1 tmp:b 1", 0, 1);
    assert_awaits(rig, "GET cache:a", 0, 1);
    assert_awaits(rig, "MSET cache:a 2 job 1", 2, 1);
    assert_awaits(rig, "GET cache:a", 2, 1);
    assert_awaits(rig, "FLUSHALL", 3, 1);
}

static void relaxed_write_passes_on_what_it_has_read(void **state) {
    struct engine_rig *rig = *state;
    relax(rig, "cache:*");
    engine_rig_send(rig, 0, "SET job 1");
    assert_awaits(rig, "COPY job cache:job", 1, 2);
    assert_awaits(rig, "GET cache:job", 1, 2);
}

static void keys_that_share_a_slot_never_hide_a_write_and_seldom_wait(void **state) {
    (void)state;
    enum { KEYS = 6 };
    struct random random = unit_random();
    struct visibility v;
    visibility_init(&v, 1);
    uint64_t written[KEYS] = {0}, committed = 0, spared = 0;
    for (uint64_t lsn = 1; lsn < 10000; lsn++) {
        for (uint64_t changes = 1 + random_below(&random, 2); changes > 0; changes--) {
            uint64_t key = random_below(&random, KEYS);
            visibility_change_key(&v, key * VISIBILITY_SLOTS, false);
            written[key] = lsn;
        }
        visibility_end_unit(&v, lsn);
        for (uint64_t key = 0; key < KEYS; key++) {
            visibility_see_key(&v, 0, key * VISIBILITY_SLOTS);
            uint64_t awaited = visibility_end_unit(&v, 0).lsn;
            assert_true(MAX(awaited, committed) >= written[key]);
            spared += awaited < lsn;
        }
        committed += random_below(&random, lsn - committed + 1);
        visibility_note_commit(&v, (struct commit_point){committed, committed});
    }
    assert_true(spared > 0);
    visibility_free(&v);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        ENGINE_RIG_TEST(reply_waits_for_the_last_write_that_it_could_reveal),
        ENGINE_RIG_TEST(flush_and_swap_concern_every_key_of_their_databases),
        ENGINE_RIG_TEST(message_carries_its_unit_and_its_publishers_earlier_writes),
        ENGINE_RIG_TEST(broken_watch_carries_its_cause),
        ENGINE_RIG_TEST(unit_is_relaxed_only_if_all_its_writes_are),
        ENGINE_RIG_TEST(relaxed_write_passes_on_what_it_has_read),
        cmocka_unit_test(keys_that_share_a_slot_never_hide_a_write_and_seldom_wait),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
