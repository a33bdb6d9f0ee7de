#include "tests/unit/support/store_rig.h"

#include <stdlib.h>

#include "base/integer.h"

/* Returns how many values of 1000 bytes the list "filler" took. */
static unsigned write_until_refused(struct store_rig *rig) {
    rig->disk.capacity = 0;
    for (unsigned count = 0;; count++) {
        char value[1001] = {0};
        for (size_t i = 0; i < 1000; i++) value[i] = (char)('!' + random_below(&rig->random, 90));
        const char *reply = store_rig_send(rig, "RPUSH filler %s", value);
        if (strcmp(reply, "-" STORE_DISK_REFUSAL "No space left on device\r\n") == 0) return count;
        store_rig_commit(rig);
        assert_int_equal(store_commit_point(rig->store).lsn, rig->engine->effects.lsn);
    }
}

static void make_room(struct store_rig *rig) {
    rig->disk.capacity = UINT64_MAX;
    sim_host_pass_ms(&rig->host, 1000);
    store_rig_settle(rig);
    store_rig_commit(rig);
}

static void full_disk_refuses_writes_unapplied_and_resumes(void **state) {
    struct store_rig *rig = *state;
    store_rig_open(rig);
    store_rig_fill(rig, 1, 10);
    unsigned count = write_until_refused(rig);
    assert_int_equal(strtoul(store_rig_send(rig, "LLEN filler") + 1, NULL, 10), count);
    assert_true(store_info(rig->store).disk_full);
    assert_logged(rig, "is full");

    make_room(rig);
    assert_false(store_info(rig->store).disk_full);
    assert_string_equal(store_rig_send(rig, "SET a 1"), "+OK\r\n");
    store_rig_commit(rig);
    store_rig_assert_survives(rig, SIM_POWER_CUT);
}

static void effects_that_overrun_a_full_disk_stay_uncommitted(void **state) {
    struct store_rig *rig = *state;
    store_rig_open(rig);
    for (int i = 0; i < 10000; i++)
        store_rig_send(rig, "SADD big %016lx%016lx", random_next(&rig->random), (uint64_t)i);
    store_rig_commit(rig);
    write_until_refused(rig);
    /* As if the command had been admitted just before the reserve ran out. */
    rig->engine->admitted_bytes = SIZE_MAX;
    assert_memory_equal(store_rig_send(rig, "SPOP big 9999"), "*9999", 5);
    store_rig_commit(rig);
    assert_int_equal(store_commit_point(rig->store).lsn, rig->engine->effects.visible_lsn - 1);
    assert_int_equal(store_sync(rig->store, &rig->err), STATUS_FULL);

    make_room(rig);
    assert_int_equal(store_commit_point(rig->store).lsn, rig->engine->effects.visible_lsn);
    store_rig_assert_survives(rig, SIM_POWER_CUT);
}

static void last_write_admitted_may_log_more_than_its_arguments(void **state) {
    struct store_rig *rig = *state;
    store_rig_open(rig);
    for (int i = 0; i < 100000; i++)
        store_rig_send(rig, "SADD big %016lx", random_next(&rig->random));
    store_rig_commit(rig);
    store_rig_checkpoint(rig); /* for a small reserve */
    store_rig_fill(rig, 1, 10);
    rig->disk.capacity = 0;
    for (const char *reply = "*"; reply[0] == '*';) {
        reply = store_rig_send(rig, "EVAL return(redis.call('spop','big',2000)) 0");
        store_rig_commit(rig);
        assert_int_equal(store_commit_point(rig->store).lsn, rig->engine->effects.lsn);
        assert_string_not_equal(reply, "*0\r\n");
    }
    assert_true(store_info(rig->store).disk_full);
}

static void script_that_reads_evicts_nothing_on_a_full_disk(void **state) {
    struct store_rig *rig = *state;
    store_rig_open(rig);
    store_rig_fill(rig, 10, 10);
    write_until_refused(rig);
    while (store_rig_send(rig, "PEXPIRE filler 1000000")[0] == ':') store_rig_commit(rig);
    rig->engine->settings.maxmemory = 1;
    rig->engine->settings.maxmemory_policy = EVICT_ALLKEYS_RANDOM;
    assert_string_equal(store_rig_send(rig, "EVAL return(1) 0"), ":1\r\n");
    assert_int_equal(rig->engine->stats.evicted_keys, 0);
}

static void failing_checkpoints_are_reported_and_back_off(void **state) {
    struct store_rig *rig = *state;
    store_rig_set(rig, "save", "1 1");
    store_rig_set(rig, "checkpoint-keep", "1");
    store_rig_open(rig);
    store_rig_fill(rig, 1000, 1000);
    store_rig_checkpoint(rig);
    store_rig_fill(rig, 1, 10);
    rig->disk.capacity = 0;
    for (int second = 0; second < 10; second++) {
        sim_host_pass_ms(&rig->host, 1000);
        store_rig_settle(rig);
    }
    struct checkpoint_info info = store_info(rig->store).checkpoint;
    assert_int_equal(info.failures_in_a_row, 4); /* after 1, 2, 4 and 8 seconds */
    assert_non_null(strstr(info.last_error, "No space left"));
    assert_logged(rig, "The last good one is 8 s old");
    assert_false(store_rig_has_file(rig, "checkpoint.tmp"));

    sim_host_pass_ms(&rig->host, 10000);
    make_room(rig);
    assert_int_equal(store_info(rig->store).checkpoint.failures_in_a_row, 0);
    store_rig_assert_survives(rig, SIM_POWER_CUT);
}

static void log_cannot_outrun_a_slow_checkpoint_on_a_small_disk(void **state) {
    struct store_rig *rig = *state;
    rig->disk.capacity = 8 * MIB;
    store_rig_open(rig);
    for (int i = 0; i < 500; i++) { /* Jobs run only when they are waited for. */
        uint8_t value[50000];
        random_fill(&rig->random, value, sizeof value);
        struct slice argv[] = {SLICE("SET"), SLICE("k"), slice_make(value, sizeof value)};
        dispatch_one(&rig->client, argv, 3);
        store_rig_tick(rig);
    }
    assert_int_equal(store_info(rig->store).refused_writes, 0);
    assert_logged(rig, "writes wait until the checkpoint is done");
}

static void small_disk_pauses_writes_rather_than_the_thread(void **state) {
    struct store_rig *rig = *state;
    rig->disk.capacity = 8 * MIB;
    store_rig_open(rig);
    for (int i = 0; i < 200 && !engine_is_paused(rig->engine); i++) {
        uint8_t value[50000];
        random_fill(&rig->random, value, sizeof value);
        struct slice argv[] = {SLICE("SET"), SLICE("k"), slice_make(value, sizeof value)};
        dispatch_one(&rig->client, argv, 3);
        store_rig_tick(rig);
    }
    store_rig_tick(rig);
    assert_true(engine_is_paused(rig->engine) && store_info(rig->store).checkpoint.running);
    store_rig_settle(rig);
    assert_false(engine_is_paused(rig->engine));
}

static void deleted_live_segment_is_mended_by_a_checkpoint(void **state) {
    struct store_rig *rig = *state;
    store_rig_open(rig);
    store_rig_fill(rig, 10, 10);
    fs_discard(&rig->disk.fs, aof_segment_name(1).text);
    sim_host_pass_ms(&rig->host, 1000);
    store_rig_settle(rig);
    assert_logged(rig, "warning: Files of simulated-folder were deleted");
    store_rig_assert_survives(rig, SIM_POWER_CUT);
}

static void shutdown_notices_a_segment_deleted_just_before(void **state) {
    struct store_rig *rig = *state;
    store_rig_open(rig);
    store_rig_fill(rig, 10, 10);
    fs_discard(&rig->disk.fs, aof_segment_name(1).text);
    assert_ok(fs_sync(&rig->disk.fs, &rig->err));
    store_rig_stop(rig);
    store_rig_open(rig);
    assert_int_equal(rig->engine->effects.lsn, 10);
}

/* As a server would run it: not while writes are paused. Returns whether it was accepted. */
static bool write_random(struct store_rig *rig, unsigned key, size_t size) {
    for (int turns = 0; engine_is_paused(rig->engine); turns++) {
        assert_in_range(turns, 0, 1000);
        sim_host_run_all(&rig->host);
        store_rig_tick(rig);
    }
    uint8_t value[100000];
    struct integer_text name;
    random_fill(&rig->random, value, size);
    struct slice argv[] = {SLICE("SET"), integer_text(&name, key), slice_make(value, size)};
    rig->client.reply.bytes.size = 0;
    dispatch_one(&rig->client, argv, COUNT_OF(argv));
    store_rig_commit(rig);
    sim_host_pass_ms(&rig->host, 10);
    if (random_one_in(&rig->random, 3)) sim_host_run_all(&rig->host);
    store_rig_tick(rig);
    return rig->client.reply.bytes.data[0] == '+';
}

static void writes_go_on_for_good_after_any_spell_of_a_full_disk(void **state) {
    struct store_rig *rig = *state;
    rig->disk.capacity = 4 * MIB;
    store_rig_open(rig);
    for (int spell = 0; spell < 8; spell++) {
        rig->disk.capacity = random_below(&rig->random, 3 * MIB);
        for (uint64_t left = random_below(&rig->random, 100); left > 0; left--) {
            write_random(rig, left % 10, 30000);
            sim_host_pass_ms(&rig->host, 200);
        }
        rig->disk.capacity = 4 * MIB;
        sim_host_pass_ms(&rig->host, AOF_POLL_MS);
        store_rig_settle(rig);
        for (unsigned i = 0; i < 150; i++) assert_true(write_random(rig, i % 10, 30000));
    }
    store_rig_assert_survives(rig, SIM_POWER_CUT);
}

static void spare_checkpoint_gives_way_before_writes_and_a_checkpoint_still_fits(void **state) {
    struct store_rig *rig = *state;
    rig->disk.capacity = 8 * MIB;
    store_rig_set(rig, "auto-aof-rewrite-percentage", "0");
    store_rig_open(rig);
    unsigned count = 0;
    while (write_random(rig, count, 50000)) count++;
    assert_in_range(count, 65, 84); /* The data is on the disk twice during a checkpoint. */
    for (int i = 0; i < 3; i++) store_rig_settle(rig);
    struct store_info info = store_info(rig->store);
    assert_true(info.spares_removed > 0 && info.checkpoint.failed == 0);
    assert_int_equal(info.history.base_count, 0);
    assert_string_equal(store_rig_send(rig, "DEL 0"), ":1\r\n");
    store_rig_checkpoint(rig);
    store_rig_assert_survives(rig, SIM_POWER_CUT);
}

static void spare_stays_if_the_newest_checkpoint_is_bad(void **state) {
    struct store_rig *rig = *state;
    store_rig_open(rig);
    store_rig_fill(rig, 10, 10);
    store_rig_spoil(rig, checkpoint_name(store_rig_checkpoint(rig)).text);
    rig->disk.capacity = 0;
    for (int i = 0; i < 3; i++) {
        sim_host_pass_ms(&rig->host, AOF_POLL_MS);
        store_rig_tick(rig);
        sim_host_run_all(&rig->host);
    }
    assert_logged(rig, "Old files stay");
    store_rig_assert_survives(rig, SIM_POWER_CUT);
}

static void write_too_big_for_the_disk_is_refused_alone(void **state) {
    struct store_rig *rig = *state;
    rig->disk.capacity = 700 * KIB;
    store_rig_open(rig);
    static const uint8_t zeros[MIB];
    struct slice argv[] = {SLICE("SET"), SLICE("big"), slice_make(zeros, sizeof zeros)};
    dispatch_one(&rig->client, argv, COUNT_OF(argv));
    assert_memory_equal(rig->client.reply.bytes.data, "-MISCONF", 8);
    assert_true(write_random(rig, 0, 1000));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        STORE_RIG_TEST(full_disk_refuses_writes_unapplied_and_resumes),
        STORE_RIG_TEST(effects_that_overrun_a_full_disk_stay_uncommitted),
        STORE_RIG_TEST(last_write_admitted_may_log_more_than_its_arguments),
        STORE_RIG_TEST(script_that_reads_evicts_nothing_on_a_full_disk),
        STORE_RIG_TEST(failing_checkpoints_are_reported_and_back_off),
        STORE_RIG_TEST(log_cannot_outrun_a_slow_checkpoint_on_a_small_disk),
        STORE_RIG_TEST(small_disk_pauses_writes_rather_than_the_thread),
        STORE_RIG_TEST(deleted_live_segment_is_mended_by_a_checkpoint),
        STORE_RIG_TEST(shutdown_notices_a_segment_deleted_just_before),
        STORE_RIG_TEST(writes_go_on_for_good_after_any_spell_of_a_full_disk),
        STORE_RIG_TEST(spare_checkpoint_gives_way_before_writes_and_a_checkpoint_still_fits),
        STORE_RIG_TEST(spare_stays_if_the_newest_checkpoint_is_bad),
        STORE_RIG_TEST(write_too_big_for_the_disk_is_refused_alone),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
