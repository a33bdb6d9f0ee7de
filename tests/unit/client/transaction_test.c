#include "tests/unit/support/engine_rig.h"

static void transaction_is_one_lsn_and_goes_on_past_a_failure(void **state) {
    struct engine_rig *rig = *state;
    assert_reply(rig, 0, "MULTI", "+OK");
    assert_reply(rig, 0, "SET a x", "+QUEUED");
    assert_reply(rig, 0, "INCR a", "+QUEUED");
    assert_reply(rig, 0, "SELECT 1", "+QUEUED");
    assert_reply(rig, 0, "BLPOP q 0", "+QUEUED");
    assert_reply(rig, 0, "INCR a", "+QUEUED");
    assert_reply(rig, 1, "EXISTS a", ":0");
    assert_reply(rig, 0, "EXEC", "*5 +OK -ERR value is not an integer or out of range +OK *-1 :1");
    assert_int_equal(rig->engine->effects.lsn, 1);
}

static void command_that_cannot_be_queued_spoils_the_transaction(void **state) {
    struct engine_rig *rig = *state;
    assert_reply(rig, 0, "MULTI", "+OK");
    assert_reply(rig, 0, "SET a 1", "+QUEUED");
    assert_reply(rig, 0, "GET", "-ERR wrong number of arguments for 'get' command");
    assert_reply(rig, 0, "EXEC", "-EXECABORT Transaction discarded because of previous errors.");
    assert_reply(rig, 0, "EXISTS a", ":0");
}

static bool exec_runs_after(struct engine_rig *rig, const char *other_command) {
    engine_rig_send(rig, 1, "FLUSHALL");
    engine_rig_send(rig, 1, "SADD watched m");
    assert_reply(rig, 0, "WATCH watched missing", "+OK");
    engine_rig_send(rig, 1, "%s", other_command);
    assert_reply(rig, 0, "MULTI", "+OK");
    return strcmp(engine_rig_send(rig, 0, "EXEC"), "*0") == 0;
}

static void watch_sees_every_change_and_nothing_else(void **state) {
    static const char *const changes[] = {
        "SADD watched n", "DEL watched",    "EXPIRE watched 9", "SET missing 1",       "FLUSHDB",
        "SWAPDB 0 1",     "MOVE watched 1", "RENAME watched x", "COPY watched missing"};
    static const char *const others[] = {"SADD watched m", "SET other 1",     "DEL missing",
                                         "SWAPDB 1 2",     "PERSIST watched", "INCR watched"};
    for (size_t i = 0; i < COUNT_OF(changes); i++)
        assert_false(exec_runs_after(*state, changes[i]));
    for (size_t i = 0; i < COUNT_OF(others); i++) assert_true(exec_runs_after(*state, others[i]));
}

static void expiry_after_watch_is_a_change_and_before_it_is_none(void **state) {
    struct engine_rig *rig = *state;
    for (int64_t early_ms = 0; early_ms <= 20; early_ms += 20) {
        assert_reply(rig, 0, "SET k v PX 10", "+OK");
        engine_set_time(rig->engine, rig->engine->clock_us + early_ms * 1000);
        assert_reply(rig, 0, "WATCH k", "+OK");
        engine_set_time(rig->engine, rig->engine->clock_us + 20000);
        assert_reply(rig, 0, "MULTI", "+OK");
        assert_reply(rig, 0, "EXEC", early_ms ? "*0" : "*-1");
    }
}

static void blocked_client_is_served_after_the_whole_transaction(void **state) {
    struct engine_rig *rig = *state;
    assert_reply(rig, 1, "BLPOP q 0", "");
    assert_reply(rig, 0, "MULTI", "+OK");
    assert_reply(rig, 0, "LPUSH q a", "+QUEUED");
    assert_reply(rig, 0, "LPUSH q b", "+QUEUED");
    assert_reply(rig, 0, "EXEC", "*2 :1 :2");
    assert_string_equal(engine_rig_output(rig, 1), "*2 $1 q $1 b");
}

static void reply_past_the_limit_becomes_an_error(void **state) {
    struct engine_rig *rig = *state;
    rig->engine->settings.max_reply_size = MIB;
    assert_reply(rig, 0, "SETRANGE k 600000 x", ":600001");
    assert_reply(rig, 0, "MGET k k", "-ERR the reply is longer than max-reply-size");
    assert_reply(rig, 0, "GETRANGE k -1 -1", "$1 x");
}

static void woken_request_is_checked_again(void **state) {
    struct engine_rig *rig = *state;
    rig->clients[1].may_block = true;
    assert_reply(rig, 1, "BLPOP list 0", "");
    rig->clients[1].needs_auth = true;
    assert_reply(rig, 0, "RPUSH list x", ":1");
    assert_string_equal(engine_rig_output(rig, 1), "-NOAUTH Authentication required.");
    assert_reply(rig, 0, "LLEN list", ":1");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        ENGINE_RIG_TEST(transaction_is_one_lsn_and_goes_on_past_a_failure),
        ENGINE_RIG_TEST(command_that_cannot_be_queued_spoils_the_transaction),
        ENGINE_RIG_TEST(watch_sees_every_change_and_nothing_else),
        ENGINE_RIG_TEST(expiry_after_watch_is_a_change_and_before_it_is_none),
        ENGINE_RIG_TEST(blocked_client_is_served_after_the_whole_transaction),
        ENGINE_RIG_TEST(reply_past_the_limit_becomes_an_error),
        ENGINE_RIG_TEST(woken_request_is_checked_again),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
