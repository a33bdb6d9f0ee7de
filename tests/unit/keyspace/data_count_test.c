/* What counts towards maxmemory. */
#include <pthread.h>

#include "base/data.h"
#include "engine/keyspace/snapshot.h"
#include "engine/upkeep/eviction.h"
#include "tests/unit/support/engine_rig.h"
#include "tools/workload/workload.h"

static size_t used(const struct engine_rig *rig) {
    return eviction_used_memory(rig->engine) - EVICTION_EMPTY_BYTES;
}

/* Keys of each type with `count` parts of `size` bytes. */
static void add_every_type(struct engine_rig *rig, int count, int size) {
    static const char *const commands[] = {"APPEND string", "RPUSH list", "SADD set",
                                           "ZADD zset 1",   "PFADD hll",  "XADD stream * field"};
    for (int i = 0; i < count; i++) {
        for (size_t c = 0; c < COUNT_OF(commands); c++)
            engine_rig_send(rig, 0, "%s %0*d", commands[c], size, i);
        engine_rig_send(rig, 0, "HSET hash %d %0*d", i, size, i);
        engine_rig_send(rig, 0, "SET key%d %0*d", i, size, i);
        effects_restart(&rig->engine->effects);
    }
    engine_rig_send(rig, 0, "XGROUP CREATE stream group 0");
    engine_rig_send(rig, 0, "XREADGROUP GROUP group consumer STREAMS stream >");
    engine_rig_send(rig, 0, "HEXPIRE hash 100 FIELDS 1 0");
    engine_rig_send(rig, 0, "SINTERSTORE both set set");
    engine_rig_send(rig, 0, "ZUNIONSTORE either 2 zset set");
    engine_rig_send(rig, 0, "BITOP NOT inverse string");
    engine_rig_send(rig, 0, "COPY list other DB 1");
}

static void assert_a_flush_leaves_nothing(struct engine_rig *rig) {
    assert_reply(rig, 1, "FLUSHALL", "+OK");
    assert_reply(rig, 1, "FUNCTION FLUSH", "+OK");
    assert_int_equal(used(rig), 0);
    /* A count below zero would be shown as 0 too. */
    assert_reply(rig, 1, "SET a 1", "+OK");
    assert_in_range(used(rig), 1, 500);
    assert_reply(rig, 1, "FLUSHALL", "+OK");
}

static void every_type_is_counted_and_nothing_is_left_after_a_flush(void **state) {
    struct engine_rig *rig = *state;
    static const int shapes[][2] = {{3, 1}, {100, 1}, {100, 30}, {300, 1000}, {33000, 8}};
    for (size_t i = 0; i < COUNT_OF(shapes); i++) {
        add_every_type(rig, shapes[i][0], shapes[i][1]);
        assert_true(used(rig) > 8 * (size_t)shapes[i][0] * (size_t)shapes[i][1]);
        assert_a_flush_leaves_nothing(rig);
    }
}

static void random_commands_under_snapshots_leave_the_count_exact(void **state) {
    struct engine_rig *rig = *state;
    struct random random = unit_random();
    struct workload_options options = {.seed = random_next(&random), .exhaustive = true};
    struct workload *workload;
    struct error err;
    assert_int_equal(workload_new(&options, &workload, &err), STATUS_OK);
    struct snapshot_block block = {0};
    for (int round = 0; round < 30; round++) {
        struct snapshot *snapshot = snapshot_begin(rig->engine);
        for (int i = 0; i < 1000; i++) {
            struct workload_request next = workload_next(workload, rig->engine->now_ms);
            dispatch_one(&rig->clients[0], next.argv, next.argc);
            engine_rig_output(rig, 0);
            if (random_one_in(&random, 100) && !snapshot_next(snapshot, &block)) break;
        }
        snapshot_end(snapshot);
        engine_rig_advance(rig, 500);
        effects_restart(&rig->engine->effects);
    }
    assert_a_flush_leaves_nothing(rig);
    buffer_free(&block.bytes);
    workload_free(workload);
}

static void what_clients_and_scripts_hold_is_not_counted(void **state) {
    struct engine_rig *rig = *state;
    assert_reply(rig, 1, "MULTI", "+OK");
    for (int i = 0; i < 1000; i++) {
        engine_rig_send(rig, 1, "SET queued %01000d", i);
        engine_rig_send(rig, 2, "SUBSCRIBE channel%d", i);
        engine_rig_send(rig, 3, "WATCH key%d", i);
        engine_rig_send(rig, 0, "SCRIPT LOAD return(%d)", i);
        engine_rig_send(rig, 0, "PUBLISH channel0 %01000d", i);
    }
    engine_rig_send(rig, 0, "BLPOP a b c 0");
    assert_int_equal(used(rig), 0);
}

static void *build_values(void *block) {
    *(void **)block = data_alloc(MIB);
    return NULL;
}

static void what_another_thread_builds_is_not_counted(void **state) {
    void *block;
    pthread_t builder;
    assert_int_equal(pthread_create(&builder, NULL, build_values, (void *)&block), 0);
    pthread_join(builder, NULL);
    assert_int_equal(used(*state), 0);
    data_free(block);
}

static void what_only_a_snapshot_still_holds_is_not_counted(void **state) {
    struct engine_rig *rig = *state;
    add_every_type(rig, 300, 1000);
    size_t before = used(rig);
    struct snapshot *snapshot = snapshot_begin(rig->engine);
    for (int i = 0; i < 300; i++) engine_rig_send(rig, 0, "SET key%d %01000d", i, i + 1);
    assert_int_equal(used(rig), before);
    assert_reply(rig, 0, "FLUSHALL", "+OK");
    assert_int_equal(used(rig), 0);
    snapshot_end(snapshot);
    assert_int_equal(used(rig), 0);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        ENGINE_RIG_TEST(every_type_is_counted_and_nothing_is_left_after_a_flush),
        ENGINE_RIG_TEST(random_commands_under_snapshots_leave_the_count_exact),
        ENGINE_RIG_TEST(what_clients_and_scripts_hold_is_not_counted),
        ENGINE_RIG_TEST(what_another_thread_builds_is_not_counted),
        ENGINE_RIG_TEST(what_only_a_snapshot_still_holds_is_not_counted),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
