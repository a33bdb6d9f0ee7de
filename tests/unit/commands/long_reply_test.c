/* A write whose reply would pass max-reply-size must not take data that nobody then gets. */
#include "tests/unit/support/engine_rig.h"

#define TOO_LONG "-ERR the reply is longer than max-reply-size"

static const char *const takers[] = {
    "GETDEL string",
    "GETEX string PXAT 1",
    "GETSET string v",
    "SET string v GET",
    "LPOP list",
    "RPOP list 1",
    "BLPOP list 0",
    "BRPOP list 0",
    "LMPOP 1 list LEFT",
    "BLMPOP 0 1 list RIGHT COUNT 2",
    "LMOVE list other LEFT LEFT",
    "RPOPLPUSH list list",
    "BLMOVE list other RIGHT LEFT 0",
    "SPOP set",
    "SPOP set 5",
    "ZPOPMIN zset",
    "ZPOPMAX zset 2",
    "BZPOPMIN zset 0",
    "ZMPOP 1 zset MAX",
    "BZMPOP 0 1 zset MIN",
    "HGETDEL hash FIELDS 1 f",
    "HGETEX hash PXAT 1 FIELDS 1 f",
    "XREADGROUP GROUP g c NOACK STREAMS stream >",
};

static void fill(struct engine_rig *rig) {
    static const char *const adds[] = {"SET string",  "RPUSH list",  "SADD set",
                                       "ZADD zset 1", "HSET hash f", "XADD stream * f"};
    for (size_t i = 0; i < COUNT_OF(adds); i++) engine_rig_send(rig, 0, "%s %02000d", adds[i], 1);
    assert_reply(rig, 0, "XGROUP CREATE stream g 0", "+OK");
    assert_reply(rig, 0, "XGROUP CREATECONSUMER stream g c", ":1");
    rig->engine->settings.max_reply_size = 1000;
}

static void command_fails_and_changes_nothing(void **state) {
    struct engine_rig *rig = *state;
    fill(rig);
    uint64_t lsn = rig->engine->effects.lsn;
    for (size_t i = 0; i < COUNT_OF(takers); i++) {
        assert_reply(rig, 0, takers[i], TOO_LONG);
        if (rig->engine->effects.lsn != lsn) fail_msg("%s wrote", takers[i]);
    }
}

static void transaction_keeps_its_other_replies(void **state) {
    struct engine_rig *rig = *state;
    fill(rig);
    uint64_t digest = engine_digest(rig->engine);
    for (size_t i = 0; i < COUNT_OF(takers); i++) {
        assert_reply(rig, 0, "RPUSH jobs a b", ":2");
        assert_reply(rig, 0, "MULTI", "+OK");
        assert_reply(rig, 0, "LPOP jobs", "+QUEUED");
        assert_reply(rig, 0, takers[i], "+QUEUED");
        assert_reply(rig, 0, "LPOP jobs", "+QUEUED");
        assert_reply(rig, 0, "EXEC", "*3 $1 a " TOO_LONG " $1 b");
        assert_int_equal(engine_digest(rig->engine), digest);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        ENGINE_RIG_TEST(command_fails_and_changes_nothing),
        ENGINE_RIG_TEST(transaction_keeps_its_other_replies),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
