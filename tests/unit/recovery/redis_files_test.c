#include "recovery/export.h"
#include "recovery/import.h"
#include "tests/unit/support/redis_fixtures.h"
#include "tests/unit/support/store_rig.h"

static void crash_at_any_step_of_taking_over_loses_nothing(void **state) {
    struct store_rig *rig = *state;
    struct buffer dump = {0};
    redis_fixture_read("redis-8.8/rdb/dump.rdb", &dump);
    sim_disk_put(&rig->disk, "dump.rdb", buffer_slice(&dump));
    uint64_t steps = rig->disk.operations;
    store_rig_open(rig);
    steps = rig->disk.operations - steps;
    uint64_t digest = engine_digest(rig->engine);
    assert_int_not_equal(digest, 0);

    for (uint64_t trial = 0; trial < 2 * steps; trial++) {
        store_rig_stop(rig);
        sim_disk_destroy(&rig->disk);
        sim_disk_init(&rig->disk, trial);
        sim_disk_put(&rig->disk, "dump.rdb", buffer_slice(&dump));
        rig->disk.dies_in = trial / 2 + 1;
        store_rig_try_open(rig);
        store_rig_crash(rig, trial % 2 ? SIM_KILL : SIM_POWER_CUT);
        store_rig_open(rig);
        assert_int_equal(engine_digest(rig->engine), digest);
        assert_slice_equal(sim_disk_contents(&rig->disk, "dump.rdb"), buffer_slice(&dump));
    }
    buffer_free(&dump);
}

/* The digest of what the folder's Redis files import as, or 0 if they are refused. */
static uint64_t import_digest(struct store_rig *rig) {
    struct redis_import import = {0};
    struct engine *engine = recovery_empty_engine(&rig->platform, &rig->engine_settings);
    enum status st =
        redis_reader_open_folder(&rig->disk.fs, (struct redis_names){0}, &import.reader, &rig->err);
    if (st == STATUS_OK) st = redis_import_run(&import, engine, 0, &rig->err);
    uint64_t digest = st == STATUS_OK ? engine_digest(engine) : 0;
    redis_reader_close(import.reader);
    engine_free(engine);
    return digest;
}

static void random_data_comes_back_from_an_export(void **state) {
    struct store_rig *rig = *state;
    store_rig_open(rig);
    for (int round = 0; round < 20; round++) {
        store_rig_churn(rig, 1000);
        store_rig_fill(rig, 3, round ? 10 : 300 * KIB); /* which is more than one read */
        struct redis_export export = {.engine = rig->engine};
        assert_int_equal(redis_export_file(&export, &rig->disk.fs, "dump.rdb", &rig->err),
                         STATUS_OK);
        assert_int_equal(import_digest(rig), engine_digest(rig->engine));
    }
}

static void dump_that_is_cut_or_has_a_flipped_bit_is_refused(void **state) {
    struct store_rig *rig = *state;
    struct buffer dump = {0};
    redis_fixture_read("redis-8.8/rdb/dump.rdb", &dump);
    for (int trial = 0; trial < 200; trial++) {
        sim_disk_put(&rig->disk, "dump.rdb", buffer_slice(&dump));
        if (trial == 0) assert_int_not_equal(import_digest(rig), 0);
        sim_disk_flip_bit(&rig->disk, "dump.rdb", random_below(&rig->random, 8 * dump.size));
        assert_int_equal(import_digest(rig), 0);
        sim_disk_put(&rig->disk, "dump.rdb",
                     slice_make(dump.data, random_below(&rig->random, dump.size)));
        assert_int_equal(import_digest(rig), 0);
    }
    buffer_free(&dump);
}

static void transaction_longer_than_a_read_counts_only_when_whole(void **state) {
    enum { COUNT = 30000 };
    struct store_rig *rig = *state;
    struct buffer aof = {0};
    buffer_append(&aof, SLICE("*2\r\n$4\r\nINCR\r\n$1\r\nk\r\n*1\r\n$5\r\nMULTI\r\n"));
    for (int i = 0; i < COUNT; i++) buffer_append(&aof, SLICE("*2\r\n$4\r\nINCR\r\n$1\r\nk\r\n"));
    buffer_append(&aof, SLICE("*1\r\n$4\r\nEXEC\r\n"));
    store_rig_open(rig);
    for (size_t missing = 0; missing < 2; missing++) {
        store_rig_send(rig, "SET k %d", missing ? 1 : COUNT + 1);
        sim_disk_put(&rig->disk, "appendonly.aof", slice_make(aof.data, aof.size - missing));
        assert_int_equal(import_digest(rig), engine_digest(rig->engine));
    }
    buffer_free(&aof);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        STORE_RIG_TEST(crash_at_any_step_of_taking_over_loses_nothing),
        STORE_RIG_TEST(random_data_comes_back_from_an_export),
        STORE_RIG_TEST(dump_that_is_cut_or_has_a_flipped_bit_is_refused),
        STORE_RIG_TEST(transaction_longer_than_a_read_counts_only_when_whole),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
