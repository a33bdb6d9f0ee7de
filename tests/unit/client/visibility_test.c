/* The rig's engine has no log, so nothing is ever committed: a reply waits for all that it shows.
 */
#include "tests/unit/support/engine_rig.h"

#include "engine/client/unit.h"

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

/* The push and the pop nearly always share a frame, so cairn-crashtest does not see this. */
static void timeout_waits_for_the_pop_that_kept_its_list_empty(void **state) {
    struct engine_rig *rig = *state;
    assert_reply(rig, 0, "BLPOP list 0", "");
    assert_reply(rig, 1, "BLPOP list 0.01", "");
    assert_reply(rig, 2, "RPUSH list a", ":1");
    engine_rig_advance(rig, 20);
    assert_string_equal(engine_rig_output(rig, 1), "*-1");
    assert_int_equal(rig->clients[1].awaited.lsn, 2);
}

static void refusal_of_a_woken_command_waits_for_the_push_that_woke_it(void **state) {
    struct engine_rig *rig = *state;
    assert_reply(rig, 1, "BLMOVE list other LEFT LEFT 0", "");
    rig->clients[1].needs_auth = true;
    assert_reply(rig, 0, "RPUSH list a", ":1");
    assert_string_equal(engine_rig_output(rig, 1), "-NOAUTH Authentication required.");
    assert_int_equal(rig->clients[1].awaited.lsn, 1);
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

static void pass_a_minute(void *context) {
    ((struct engine *)context)->steady_us += 60 * 1000 * 1000;
}

static void serve_others(void *engine) {
    unit_wake_listeners_early(engine);
}

/* Or no sync would be started for the subscriber, who waits for one. */
static void relaxed_script_turns_strict_once_its_message_is_handed_over(void **state) {
    struct engine_rig *rig = *state;
    relax(rig, "cache:*");
    rig->engine->host = (struct engine_host){.context = rig->engine, .set_time = pass_a_minute};
    rig->engine->listener =
        (struct engine_listener){.context = rig->engine, .interrupt = serve_others};
    engine_rig_send(rig, 2, "SUBSCRIBE c");
    const struct slice eval[] = {SLICE("EVAL"),
                                 SLICE("redis.call('SET', 'cache:a', 1) "
                                       "redis.call('PUBLISH', 'c', 1) for i = 1, 25000 do end"),
                                 SLICE("0")};
    dispatch_one(&rig->clients[0], eval, COUNT_OF(eval));
    assert_int_equal(rig->clients[2].awaited.lsn, 1);
    assert_int_equal(rig->engine->visibility.latest.lsn, 1);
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
        ENGINE_RIG_TEST(timeout_waits_for_the_pop_that_kept_its_list_empty),
        ENGINE_RIG_TEST(refusal_of_a_woken_command_waits_for_the_push_that_woke_it),
        ENGINE_RIG_TEST(unit_is_relaxed_only_if_all_its_writes_are),
        ENGINE_RIG_TEST(relaxed_write_passes_on_what_it_has_read),
        ENGINE_RIG_TEST(relaxed_script_turns_strict_once_its_message_is_handed_over),
        cmocka_unit_test(keys_that_share_a_slot_never_hide_a_write_and_seldom_wait),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
