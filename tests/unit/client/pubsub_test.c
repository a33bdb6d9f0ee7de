#include "tests/unit/support/engine_rig.h"

static void message_reaches_channels_and_patterns_in_each_protocol(void **state) {
    struct engine_rig *rig = *state;
    rig->clients[2].reply.protocol = 3;
    assert_reply(rig, 1, "SUBSCRIBE news news",
                 "*3 $9 subscribe $4 news :1 *3 $9 subscribe $4 news :1");
    assert_reply(rig, 2, "PSUBSCRIBE n*", ">3 $10 psubscribe $2 n* :1");
    assert_reply(rig, 0, "PUBLISH news hi", ":2");
    assert_string_equal(engine_rig_output(rig, 1), "*3 $7 message $4 news $2 hi");
    assert_string_equal(engine_rig_output(rig, 2), ">4 $8 pmessage $2 n* $4 news $2 hi");
    assert_reply(rig, 0, "SPUBLISH news hi", ":0");
    assert_reply(rig, 0, "PUBSUB NUMSUB news other", "*4 $4 news :1 $5 other :0");
    assert_reply(rig, 1, "UNSUBSCRIBE", "*3 $11 unsubscribe $4 news :0");
    assert_reply(rig, 1, "UNSUBSCRIBE", "*3 $11 unsubscribe $-1 :0");
    assert_reply(rig, 0, "PUBSUB CHANNELS", "*0");
}

static void resp2_subscriber_may_only_manage_subscriptions(void **state) {
    struct engine_rig *rig = *state;
    engine_rig_send(rig, 0, "SUBSCRIBE c");
    assert_reply(rig, 0, "PING", "*2 $4 pong $0 ");
    assert_non_null(strstr(engine_rig_send(rig, 0, "GET k"), "-ERR Can't execute 'get': only"));
}

static void own_message_follows_the_whole_reply(void **state) {
    struct engine_rig *rig = *state;
    rig->clients[0].reply.protocol = 3;
    engine_rig_send(rig, 0, "SUBSCRIBE c");
    assert_reply(rig, 0, "MULTI", "+OK");
    assert_reply(rig, 0, "PUBLISH c m", "+QUEUED");
    assert_reply(rig, 0, "PING", "+QUEUED");
    assert_reply(rig, 0, "EXEC", "*2 :1 +PONG >3 $7 message $1 c $1 m");
}

static void chosen_events_are_published(void **state) {
    struct engine_rig *rig = *state;
    struct error err;
    assert_int_equal(
        event_classes_parse(&rig->engine->settings.notify_keyspace_events, SLICE("Kgx"), &err),
        STATUS_OK);
    engine_rig_send(rig, 1, "SUBSCRIBE __keyspace@0__:k");
    assert_reply(rig, 0, "SET k v PX 5", "+OK");
    assert_string_equal(engine_rig_output(rig, 1), "*3 $7 message $16 __keyspace@0__:k $6 expire");
    engine_rig_advance(rig, 100);
    assert_string_equal(engine_rig_output(rig, 1), "*3 $7 message $16 __keyspace@0__:k $7 expired");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        ENGINE_RIG_TEST(message_reaches_channels_and_patterns_in_each_protocol),
        ENGINE_RIG_TEST(resp2_subscriber_may_only_manage_subscriptions),
        ENGINE_RIG_TEST(own_message_follows_the_whole_reply),
        ENGINE_RIG_TEST(chosen_events_are_published),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
