/* Dumps and the memory of known files, on the simulated disk. */
#include "recovery/import.h"
#include "recovery/redis_files.h"
#include "tests/unit/support/redis_fixtures.h"
#include "tests/unit/support/store_rig.h"

#define FIRST_DUMP "redis-7.2/rdb/dump.rdb"
#define OTHER_DUMP "redis-8.8/rdb/dump.rdb"

static void put_fixture(struct store_rig *rig, const char *fixture) {
    struct buffer dump = {0};
    redis_fixture_read(fixture, &dump);
    sim_disk_put(&rig->disk, "dump.rdb", buffer_slice(&dump));
    buffer_free(&dump);
}

static void empty_the_disk(struct store_rig *rig, uint64_t seed) {
    if (rig->store) store_rig_crash(rig, SIM_KILL);
    sim_disk_destroy(&rig->disk);
    sim_disk_init(&rig->disk, seed);
    rig->settings.writes_dumps = true;
}

static void take_over_afresh(struct store_rig *rig, uint64_t seed) {
    empty_the_disk(rig, seed);
    put_fixture(rig, FIRST_DUMP);
    store_rig_open(rig);
}

static uint64_t digest_of_dump(struct store_rig *rig, const char *name) {
    struct redis_import import = {0};
    struct engine *engine = recovery_empty_engine(&rig->platform, &rig->engine_settings);
    assert_int_equal(redis_reader_open_file(&rig->disk.fs, name, &import.reader, &rig->err),
                     STATUS_OK);
    assert_int_equal(redis_import_run(&import, engine, 0, &rig->err), STATUS_OK);
    uint64_t digest = engine_digest(engine);
    redis_reader_close(import.reader);
    engine_free(engine);
    return digest;
}

static enum sim_crash crash_of(uint64_t trial) {
    return trial % 4 ? SIM_POWER_CUT : SIM_KILL;
}

static void edit_big_values(struct store_rig *rig) {
    unsigned i = (unsigned)random_below(&rig->random, 4000);
    store_rig_send(rig, "HSET big:hash field:%u edited", i);
    store_rig_send(rig, "LSET big:list %u edited", i);
    store_rig_send(rig, "SREM big:set %0100u", i);
    store_rig_send(rig, "ZINCRBY big:zset 1000 %0100u", i);
    store_rig_send(rig, "XADD big:stream MAXLEN 3990 * f edited");
    store_rig_send(rig, "SETRANGE big:string %u edited", i * 1000);
}

static void dump_holds_the_cut_while_commands_go_on(void **state) {
    struct store_rig *rig = *state;
    rig->settings.writes_dumps = true;
    store_rig_open(rig);
    store_rig_fill(rig, 2000, 300);
    for (unsigned i = 0; i < 4000; i++) {
        store_rig_send(rig, "HSET big:hash field:%u %0100u", i, i);
        store_rig_send(rig, "RPUSH big:list %0100u", i);
        store_rig_send(rig, "SADD big:set %0100u", i);
        store_rig_send(rig, "ZADD big:zset %u.5 %0100u", i, i);
        store_rig_send(rig, "XADD big:stream * f %0100u", i);
        store_rig_send(rig, "SETRANGE big:string %u %u", i * (i < 2000 ? 100 : 1000), i);
    }
    store_rig_send(rig, "XGROUP CREATE big:stream g 0");
    store_rig_send(rig, "XREADGROUP GROUP g c STREAMS big:stream >");
    for (unsigned round = 0; round < 5; round++) {
        store_rig_churn(rig, 300);
        if (round >= 2) /* one deadline, which may lie in any chunk */
            store_rig_send(rig, "HEXPIRE big:hash 100000 FIELDS 1 field:%u", round);
        store_rig_send(rig, "HPERSIST big:hash FIELDS 1 field:%u", round - 1);
        store_rig_set(rig, "rdbcompression", round % 3 ? "yes" : "no");
        store_rig_settle(rig);
        assert_int_equal(store_request_save(rig->store, &rig->err), STATUS_OK);
        store_rig_tick(rig);
        uint64_t digest = engine_digest(rig->engine);
        while (store_info(rig->store).save.running) {
            store_rig_churn(rig, 20);
            edit_big_values(rig);
            sim_host_run_all(&rig->host);
            store_rig_tick(rig);
        }
        assert_int_equal(digest_of_dump(rig, "dump.rdb"), digest);
    }
}

static void crash_at_any_step_of_a_save_leaves_known_dumps(void **state) {
    struct store_rig *rig = *state;
    bool is_done = false;
    for (uint64_t trial = 0; !is_done; trial++) {
        take_over_afresh(rig, trial);
        uint64_t old_digest = engine_digest(rig->engine);
        store_rig_send(rig, "SET k new");
        store_rig_commit(rig);
        uint64_t digest = engine_digest(rig->engine);
        rig->disk.dies_in = trial / 4 + 1;
        is_done = store_save(rig->store, &rig->err) == STATUS_OK && !rig->disk.is_dead;
        store_rig_crash(rig, crash_of(trial));

        store_rig_open(rig);
        assert_int_equal(engine_digest(rig->engine), digest);
        bool is_replaced = digest_of_dump(rig, "dump.rdb") == digest;
        assert_true(is_replaced || !is_done);
        assert_int_equal(digest_of_dump(rig, is_replaced ? "dump.rdb.before-cairn" : "dump.rdb"),
                         old_digest);
        assert_false(store_rig_has_file(rig, "cairn-dump.tmp"));
        if (!is_replaced) continue;
        store_rig_crash(rig, SIM_KILL);
        put_fixture(rig, FIRST_DUMP);
        assert_int_equal(store_rig_try_open(rig), STATUS_INVALID);
    }
}

static void power_cut_in_the_start_after_a_killed_save_leaves_known_dumps(void **state) {
    enum { TRIALS_A_STEP = 24 };
    struct store_rig *rig = *state;
    bool is_done = false;
    for (uint64_t trial = 0; !is_done; trial++) {
        empty_the_disk(rig, trial);
        store_rig_open(rig);
        store_rig_send(rig, "SET k new");
        store_rig_commit(rig);
        rig->disk.dies_in = trial / TRIALS_A_STEP + 1;
        is_done = store_save(rig->store, &rig->err) == STATUS_OK && !rig->disk.is_dead;
        store_rig_crash(rig, SIM_KILL);
        rig->disk.dies_in = 1 + trial % 3;
        assert_int_not_equal(store_rig_try_open(rig), STATUS_OK);
        sim_disk_restart(&rig->disk, SIM_POWER_CUT);
        store_rig_open(rig);
    }
}

static void first_write_is_never_taken_over_whenever_the_crash_comes(void **state) {
    struct store_rig *rig = *state;
    bool is_committed = false;
    for (uint64_t trial = 0; !is_committed; trial++) {
        take_over_afresh(rig, trial);
        uint64_t lsn = rig->engine->effects.lsn;
        rig->disk.dies_in = trial / 4 + 1;
        store_rig_send(rig, "SET k new");
        is_committed = store_sync(rig->store, &rig->err) == STATUS_OK &&
                       store_commit_point(rig->store).lsn > lsn;
        store_rig_crash(rig, crash_of(trial));

        struct recovery r = store_rig_recovery(rig);
        assert_int_equal(recovery_run(&r, &rig->err), STATUS_OK);
        bool has_write = r.report.lsn > lsn;
        recovery_free(&r);
        assert_true(has_write || !is_committed);
        put_fixture(rig, OTHER_DUMP);
        assert_int_equal(store_rig_try_open(rig), has_write ? STATUS_INVALID : STATUS_OK);
    }
}

/* With `is_decided`, over a client's write. */
static void crash_while_taking_over_again(struct store_rig *rig, bool is_decided) {
    bool is_done = false;
    for (uint64_t trial = 0; !is_done; trial++) {
        take_over_afresh(rig, trial);
        store_rig_send(rig, is_decided ? "SET k new" : "DEL missing");
        store_rig_commit(rig);
        store_rig_crash(rig, SIM_KILL);
        put_fixture(rig, OTHER_DUMP);
        if (is_decided)
            assert_int_equal(redis_files_decide(&rig->disk.fs, KEEP_REDIS_DATA, &rig->err),
                             STATUS_OK);
        rig->disk.dies_in = trial / 4 + 1;
        is_done = store_rig_try_open(rig) == STATUS_OK && !rig->disk.is_dead;
        store_rig_crash(rig, crash_of(trial));
        store_rig_open(rig);
        assert_int_equal(engine_digest(rig->engine), digest_of_dump(rig, "dump.rdb"));
    }
}

static void crash_at_any_step_of_taking_over_again_ends_with_the_new_data(void **state) {
    crash_while_taking_over_again(*state, false);
    crash_while_taking_over_again(*state, true);
}

static void crash_in_the_first_take_over_does_not_hide_a_later_dump(void **state) {
    struct store_rig *rig = *state;
    bool is_done = false;
    for (uint64_t trial = 0; !is_done; trial++) {
        if (rig->store) store_rig_crash(rig, SIM_KILL);
        sim_disk_destroy(&rig->disk);
        sim_disk_init(&rig->disk, trial);
        put_fixture(rig, FIRST_DUMP);
        rig->disk.dies_in = trial / 4 + 1;
        is_done = store_rig_try_open(rig) == STATUS_OK && !rig->disk.is_dead;
        store_rig_crash(rig, crash_of(trial));
        put_fixture(rig, OTHER_DUMP);
        store_rig_open(rig);
        assert_int_equal(engine_digest(rig->engine), digest_of_dump(rig, "dump.rdb"));
    }
}

static void dump_that_has_no_room_fails_alone(void **state) {
    struct store_rig *rig = *state;
    take_over_afresh(rig, 1);
    uint64_t old_digest = engine_digest(rig->engine);
    store_rig_set(rig, "rdbcompression", "no");
    store_rig_send(rig, "SETBIT sparse 800000000 1");
    store_rig_commit(rig);
    rig->disk.capacity = 20 * MIB;
    assert_int_equal(store_save(rig->store, &rig->err), STATUS_FULL);
    struct store_info info = store_info(rig->store);
    assert_int_equal(info.checkpoint.lsn, info.lsn);
    assert_int_equal(info.save.failures_in_a_row, 1);
    assert_int_equal(digest_of_dump(rig, "dump.rdb"), old_digest);
    assert_false(store_rig_has_file(rig, "cairn-dump.tmp"));
    assert_string_equal(store_rig_send(rig, "SET k v"), "+OK\r\n");
}

static void store_of_a_library_writes_no_dump(void **state) {
    struct store_rig *rig = *state;
    put_fixture(rig, FIRST_DUMP);
    store_rig_open(rig);
    uint64_t old_digest = engine_digest(rig->engine);
    store_rig_send(rig, "FLUSHALL");
    store_rig_settle(rig);
    assert_int_equal(store_save(rig->store, &rig->err), STATUS_OK);
    store_rig_stop(rig);
    assert_int_equal(digest_of_dump(rig, "dump.rdb"), old_digest);
}

static void known_files_have_the_documented_bytes(void **state) {
    (void)state;
    struct known_files known = {
        .quiet_lsn = 2, .dialect = RDB_VALKEY, .dump_names = {{"a"}, {"b"}}};
    memset(&known.folder, 'F', sizeof known.folder);
    known_files_add(&known, &(struct known_file){IN_DATA_FOLDER, {"a"}, {3, 4, 5, 6}, 7, true});
    struct buffer bytes = {0};
    known_files_encode(&known, &bytes);
    struct slice body = SLICE("cairnrds\1\0\0\0FFFFFFFFFFFFFFFF\2\0\0\0\0\0\0\0\0\1\1a\1b"
                              "\0\1a\3\0\0\0\0\0\0\0\4\0\0\0\0\0\0\0\5\0\0\0\0\0\0\0"
                              "\6\0\0\0\0\0\0\0\7\0\0\0\0\0\0\0\1");
    assert_slice_equal(slice_make(bytes.data, bytes.size - 8), body);
    assert_int_equal(load_le(bytes.data + body.size, 8), hash_checksum(0, body));
    known_files_free(&known);
    buffer_free(&bytes);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        STORE_RIG_TEST(dump_holds_the_cut_while_commands_go_on),
        STORE_RIG_TEST(crash_at_any_step_of_a_save_leaves_known_dumps),
        STORE_RIG_TEST(power_cut_in_the_start_after_a_killed_save_leaves_known_dumps),
        STORE_RIG_TEST(first_write_is_never_taken_over_whenever_the_crash_comes),
        STORE_RIG_TEST(crash_at_any_step_of_taking_over_again_ends_with_the_new_data),
        STORE_RIG_TEST(crash_in_the_first_take_over_does_not_hide_a_later_dump),
        STORE_RIG_TEST(dump_that_has_no_room_fails_alone),
        STORE_RIG_TEST(store_of_a_library_writes_no_dump),
        cmocka_unit_test(known_files_have_the_documented_bytes),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
