/* A snapshot equals the state at its cut, whatever happens during the walk. */
#include "engine/keyspace/snapshot.h"

#include <inttypes.h>

#include "base/slab.h"
#include "tests/unit/support/engine_rig.h"
#include "tests/unit/support/snapshot_blocks.h"

enum { DBS = 3, KEYS = 6000, BIG_KEYS = 6, BIG_COUNT = 5000 };

static void make_big(struct engine_rig *rig, uint64_t number) {
    static const char *const commands[] = {"SADD", "RPUSH", "HSET", "ZADD"};
    engine_rig_send(rig, 0, "DEL big%" PRIu64, number);
    if (number >= COUNT_OF(commands)) {
        for (unsigned page = 0; page < 50; page++)
            engine_rig_send(rig, 0, "SETRANGE big%" PRIu64 " %u x", number, page * 5000);
        return;
    }
    struct buffer members = {0};
    for (unsigned i = 0; i < BIG_COUNT; i++) buffer_printf(&members, " %u a-rather-long-%u", i, i);
    engine_rig_send(rig, 0, "%s big%" PRIu64 "%s", commands[number], number,
                    buffer_string(&members));
    buffer_free(&members);
}

static void change_big(struct engine_rig *rig, struct random *random) {
    static const char *const edits[] = {
        "SADD %s m",           "LPOP %s", "HDEL %s 7",    "ZPOPMIN %s",     "SETRANGE %s 6000 y",
        "EXPIRE %s 1000",      "DEL %s",  "SET %s small", "RENAME %s big0", "MOVE %s 1",
        "COPY %s big1 REPLACE"};
    char name[] = {'b', 'i', 'g', (char)('0' + random_below(random, BIG_KEYS)), 0};
    engine_rig_send(rig, 0, edits[random_below(random, COUNT_OF(edits))], name);
}

static void change(struct engine_rig *rig, struct random *random) {
    unsigned a = (unsigned)random_below(random, 2 * KEYS), b = (unsigned)random_below(random, KEYS);
    switch (random_below(random, 9)) {
    case 0: engine_rig_send(rig, 0, "SET k%u %0*u", a, (int)(b % 700), b); break;
    case 1: engine_rig_send(rig, 0, "DEL k%u", a); break;
    case 2: engine_rig_send(rig, 0, "APPEND k%u more", a); break;
    case 3: engine_rig_send(rig, 0, "RENAME k%u k%u", a, b); break;
    case 4: engine_rig_send(rig, 0, "PEXPIRE k%u %u", a, b); break;
    case 5: engine_rig_send(rig, 0, "MOVE k%u %u", a, b % DBS); break;
    case 6: engine_rig_send(rig, 0, "SELECT %u", b % DBS); break;
    case 7:
        if (b % 8 == 0) change_big(rig, random);
        break;
    default:
        if (b % 20 == 0) engine_rig_send(rig, 0, "SWAPDB %u %u", a % DBS, b % DBS);
        if (b % 300 == 1) engine_rig_send(rig, 0, "%s", a % 4 ? "FLUSHDB" : "FLUSHALL");
        if (b % 10 == 2) engine_rig_advance(rig, 100);
    }
}

static void populate(struct engine_rig *rig) {
    for (unsigned db = 0; db < DBS; db++) {
        engine_rig_send(rig, 0, "SELECT %u", db);
        for (unsigned i = 0; i < KEYS; i++)
            engine_rig_send(rig, 0, "SET k%u %060u%s", i, i, i % 7 ? "" : " PX 500");
        for (unsigned i = 0; i < BIG_KEYS; i++) make_big(rig, i);
    }
}

static void snapshot_equals_the_state_at_the_cut(void **state) {
    struct engine_rig *rig = *state;
    struct random random = unit_random();
    for (unsigned round = 0; round < 12; round++) {
        populate(rig);
        uint64_t at_cut = engine_digest(rig->engine);
        struct snapshot *snapshot = snapshot_begin(rig->engine);
        struct buffer blocks = {0};
        for (;;) {
            for (uint64_t n = random_below(&random, 2U << round); n > 0; n--) change(rig, &random);
            if (!snapshot_blocks_take(&blocks, snapshot)) break;
        }
        assert_int_not_equal(engine_digest(rig->engine), at_cut);
        assert_int_equal(snapshot_blocks_digest(&blocks, snapshot), at_cut);
        snapshot_end(snapshot);
        effects_restart(&rig->engine->effects);
    }
}

static void abandoned_snapshot_leaves_the_data_alone(void **state) {
    struct engine_rig *rig = *state;
    struct random random = unit_random();
    populate(rig);
    struct snapshot *snapshot = snapshot_begin(rig->engine);
    struct snapshot_block block = {0};
    for (unsigned i = 0; i < 5; i++) assert_true(snapshot_next(snapshot, &block));
    for (unsigned i = 0; i < 3000; i++) change(rig, &random);
    uint64_t digest = engine_digest(rig->engine);
    snapshot_end(snapshot);
    assert_int_equal(engine_digest(rig->engine), digest);
    buffer_free(&block.bytes);
}

static void extra_memory_follows_the_keys_changed(void **state) {
    struct engine_rig *rig = *state;
    populate(rig);
    struct snapshot *snapshot = snapshot_begin(rig->engine);
    assert_int_equal(snapshot_memory(snapshot), 0);
    for (unsigned i = 0; i < 10000; i++) engine_rig_send(rig, 0, "SET k%u %u", i % 100, i);
    assert_in_range(snapshot_memory(snapshot), 100 * 60, 4 * SLAB_SIZE);
    snapshot_end(snapshot);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        ENGINE_RIG_TEST(snapshot_equals_the_state_at_the_cut),
        ENGINE_RIG_TEST(abandoned_snapshot_leaves_the_data_alone),
        ENGINE_RIG_TEST(extra_memory_follows_the_keys_changed),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
