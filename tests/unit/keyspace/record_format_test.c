/* Pins the bytes that docs/formats.md describes. */
#include <stdio.h>

#include "engine/call/registry.h"
#include "engine/keyspace/snapshot.h"
#include "engine/replay.h"
#include "tests/unit/support/engine_rig.h"

#define CLOCK "\x80\xa0\xf1\xc2\xb1\x34" /* RIG_START_MS */

/* clang-format off */
#define RECORDS \
    "\x04" CLOCK \
    "\x07\x04" "\x01k" "\x01v" "\x04PXAT" "\x0d" "1800000001000" \
    "\x02\x01" \
    "\x10\x01" "\x01n" \
    "\x83\x01\x00"
#define CREDITS "\x00" "\x00" "\x05\x00\x00\x00" "\x06"
/* clang-format on */

static const struct slice payload = {(const uint8_t *)RECORDS CREDITS, sizeof RECORDS CREDITS - 1};

static void commands_are_logged_as_these_bytes(void **state) {
    struct engine_rig *rig = *state;
    static const char *const commands[] = {"SETEX k 1 v", "GET k",   "MULTI", "SELECT 1",
                                           "INCR n",      "FLUSHDB", "EXEC"};
    for (size_t i = 0; i < COUNT_OF(commands); i++) engine_rig_send(rig, 0, "%s", commands[i]);
    assert_slice_equal(effects_pending(&rig->engine->effects).payload, payload);
    assert_int_equal(rig->engine->effects.unit_count, 2);
}

static enum status replay(struct engine *engine, struct slice bytes, uint32_t unit_count) {
    struct error err;
    struct replay *r = replay_begin(engine, (struct replay_filter){0});
    enum status st = replay_payload(r, bytes, 1, unit_count, &err);
    replay_end(r);
    return st;
}

static void these_bytes_replay_even_after_the_deadline(void **state) {
    struct engine_rig *rig = *state;
    engine_set_time(rig->engine, (RIG_START_MS + 5000) * 1000);
    assert_int_equal(replay(rig->engine, payload, 2), STATUS_OK);
    assert_reply(rig, 0, "DBSIZE", ":1");
    assert_int_equal(rig->engine->effects.lsn, 2);
}

static void payload_of_version_1_replays_and_has_no_credits(void **state) {
    struct engine_rig *rig = *state;
    struct slice old = SLICE("\x02\x00" RECORDS);
    assert_int_equal(replay(rig->engine, old, 2), STATUS_OK);
    assert_reply(rig, 0, "GET k", "$1 v");
    assert_int_equal(payload_credits(old).size, 0);
}

static void payload_that_is_cut_or_miscounted_is_damaged(void **state) {
    struct engine_rig *rig = *state;
    for (size_t size = 0; size < payload.size; size++)
        assert_int_equal(replay(rig->engine, slice_prefix(payload, size), 2), STATUS_DAMAGED);
    assert_int_equal(replay(rig->engine, payload, 3), STATUS_DAMAGED);
}

static void key_is_saved_as_these_bytes(void **state) {
    struct engine_rig *rig = *state;
    assert_reply(rig, 0, "SET k value PX 1", "+OK");
    struct snapshot *snapshot = snapshot_begin(rig->engine);
    struct snapshot_block block = {0};
    assert_true(snapshot_next(snapshot, &block));
    assert_slice_equal(buffer_slice(&block.bytes),
                       SLICE("\x10\x01k\x81\xa0\xf1\xc2\xb1\x34\x06\x00value"));
    snapshot_end(snapshot);
    buffer_free(&block.bytes);
}

static void opcodes_keep_their_commands(void **state) {
    struct engine_rig *rig = *state;
    static const char pinned[] =
        "3 set 5 del 6 pexpireat 7 persist 8 incr 9 decr 10 incrby 11 decrby 12 append 13 setrange "
        "14 rename 15 hset 16 hdel 17 hincrby 18 hpexpireat 19 hpersist 20 hsetex 21 lpush 22 "
        "rpush 23 lpop 24 rpop 25 lmove 26 lrem 27 lset 28 ltrim 29 linsert 30 sadd 31 srem 32 "
        "smove 33 zadd 34 zrem 35 zincrby 36 zpopmin 37 zpopmax 38 zremrangebyrank 39 "
        "zremrangebyscore 40 geoadd 41 setbit 42 bitfield 43 pfadd 44 pfcount 45 xadd 46 xack 47 "
        "xclaim 48 xdel 49 xtrim 50 xgroup 51 xsetid 52 xreadgroup 64 flushall 65 "
        "flushdb 66 swapdb 67 move 68 copy 69 restore 70 sinterstore 71 sunionstore 72 sdiffstore "
        "73 "
        "zinterstore 74 zunionstore 75 zdiffstore 76 zrangestore 78 bitop 79 pfmerge";
    char name[32];
    unsigned opcode;
    int size;
    for (const char *at = pinned; *at; at += size) {
        assert_int_equal(sscanf(at, "%u %31s%n", &opcode, name, &size), 2);
        const struct command *command = registry_by_opcode(rig->engine->registry, opcode);
        assert_non_null(command);
        assert_string_equal(command->name, name);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        ENGINE_RIG_TEST(commands_are_logged_as_these_bytes),
        ENGINE_RIG_TEST(these_bytes_replay_even_after_the_deadline),
        ENGINE_RIG_TEST(payload_of_version_1_replays_and_has_no_credits),
        ENGINE_RIG_TEST(payload_that_is_cut_or_miscounted_is_damaged),
        ENGINE_RIG_TEST(key_is_saved_as_these_bytes),
        ENGINE_RIG_TEST(opcodes_keep_their_commands),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
