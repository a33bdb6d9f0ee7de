#include "tests/unit/support/store_rig.h"

static void assert_refused_untouched(struct store_rig *rig, enum status expected,
                                     const char *naming) {
    uint64_t before = store_rig_folder_digest(rig);
    assert_int_equal(store_rig_try_open(rig), expected);
    assert_error_has(&rig->err, naming);
    assert_int_equal(store_rig_folder_digest(rig), before);
}

static void random_commands_survive_crashes_and_checkpoints(void **state) {
    struct store_rig *rig = *state;
    store_rig_open(rig);
    for (int round = 0; round < 12; round++) {
        store_rig_churn(rig, 300);
        if (round % 3 == 0) store_rig_checkpoint(rig);
        store_rig_churn(rig, 100);
        store_rig_commit(rig);
        store_rig_assert_survives(rig, round % 2 ? SIM_KILL : SIM_POWER_CUT);
    }
}

static void nothing_is_committed_before_the_sync(void **state) {
    struct store_rig *rig = *state;
    store_rig_open(rig);
    store_rig_send(rig, "SET a 1");
    assert_ok(store_commit(rig->store, false, &rig->err));
    assert_int_equal(store_commit_point(rig->store).lsn, 0);
    sim_host_run_all(&rig->host);
    store_rig_tick(rig);
    assert_int_equal(store_commit_point(rig->store).lsn, 1);
}

static void everysec_releases_at_once_and_survives_a_kill(void **state) {
    struct store_rig *rig = *state;
    store_rig_set(rig, "appendfsync", "everysec");
    store_rig_open(rig);
    store_rig_send(rig, "SET a 1");
    assert_ok(store_commit(rig->store, false, &rig->err));
    assert_int_equal(store_commit_point(rig->store).lsn, 1);
    assert_int_equal(store_synced_lsn(rig->store), 0);
    store_rig_assert_survives(rig, SIM_KILL);
}

static void failed_sync_is_final(void **state) {
    struct store_rig *rig = *state;
    store_rig_open(rig);
    store_rig_send(rig, "SET a 1");
    rig->disk.sync_fails_in = 1;
    assert_int_equal(store_commit(rig->store, true, &rig->err), STATUS_IO);
    assert_non_null(store_failure(rig->store));

    int wait_ms;
    assert_memory_equal(store_rig_send(rig, "SET b 2"), "-MISCONF", 8);
    assert_int_equal(store_tick(rig->store, &wait_ms, &rig->err), STATUS_IO);
    assert_int_equal(store_sync(rig->store, &rig->err), STATUS_IO);
    assert_int_equal(store_checkpoint(rig->store, &rig->err), STATUS_IO);
    assert_int_equal(store_shutdown(rig->store, STORE_SAVE, &rig->err), STATUS_IO);
    assert_int_equal(store_commit_point(rig->store).lsn, 0);
}

static void two_checkpoints_stay_with_the_log_since_the_older(void **state) {
    struct store_rig *rig = *state;
    store_rig_open(rig);
    for (uint64_t lsn = 10; lsn <= 40; lsn += 10) {
        store_rig_fill(rig, 10, 10);
        assert_int_equal(store_rig_checkpoint(rig), lsn);
        for (uint64_t cut = 0; cut <= lsn; cut += 10) {
            bool kept = cut + 10 >= lsn;
            assert_int_equal(store_rig_has_file(rig, checkpoint_name(cut).text), kept && cut);
            assert_int_equal(store_rig_has_file(rig, aof_segment_name(cut + 1).text), kept);
        }
    }
}

static void rotten_older_checkpoint_does_not_count(void **state) {
    struct store_rig *rig = *state;
    store_rig_open(rig);
    for (int i = 0; i < 3; i++) {
        if (i == 2) store_rig_spoil(rig, checkpoint_name(20).text);
        store_rig_fill(rig, 10, 10);
        store_rig_checkpoint(rig);
    }
    assert_logged(rig, "Setting a bad checkpoint aside");
    assert_true(store_rig_has_file(rig, checkpoint_name(10).text));
    store_rig_spoil(rig, checkpoint_name(30).text);
    store_rig_assert_survives(rig, SIM_POWER_CUT);
}

static void bad_checkpoints_fall_back_and_lose_nothing(void **state) {
    struct store_rig *rig = *state;
    store_rig_open(rig);
    for (int round = 0; round < 2; round++) { /* onto the log alone, then onto an older one */
        store_rig_churn(rig, 200);
        struct fs_name name = checkpoint_name(store_rig_checkpoint(rig));
        store_rig_fill(rig, 5, 10);
        store_rig_spoil(rig, name.text);
        store_rig_assert_survives(rig, SIM_POWER_CUT);
        assert_int_equal(store_info(rig->store).recovery.from_checkpoint, round);
        assert_false(store_rig_has_file(rig, name.text));
        assert_logged(rig, "aside as .bad");
        store_rig_settle(rig);
        assert_int_equal(store_info(rig->store).checkpoint.completed, 1);
    }
}

static void bad_checkpoint_that_the_log_cannot_replace_is_refused(void **state) {
    struct store_rig *rig = *state;
    store_rig_set(rig, "appendonly", "no");
    store_rig_open(rig);
    store_rig_fill(rig, 10, 10);
    store_rig_stop(rig);
    store_rig_spoil(rig, checkpoint_name(10).text);
    assert_refused_untouched(rig, STATUS_DAMAGED, checkpoint_name(10).text);
    assert_error_has(&rig->err, "cairn-recover salvage");
}

static void any_flipped_bit_is_healed_or_refused(void **state) {
    struct store_rig *rig = *state;
    store_rig_open(rig);
    for (int i = 0; i < 3; i++) {
        store_rig_churn(rig, 100);
        if (i < 2) store_rig_checkpoint(rig);
    }
    uint64_t digest = engine_digest(rig->engine), refusals = 0;
    store_rig_stop(rig);
    struct buffer names = {0};
    assert_ok(fs_list(&rig->disk.fs, &names, &rig->err));
    for (int round = 0; round < 400; round++) {
        size_t index = random_below(&rig->random, ARRAY_COUNT(&names, struct fs_name));
        const char *name = ARRAY_ITEMS(&names, struct fs_name)[index].text;
        uint64_t bits = 8 * sim_disk_contents(&rig->disk, name).size;
        if (bits == 0) continue;
        uint64_t bit = random_below(&rig->random, bits);
        sim_disk_flip_bit(&rig->disk, name, bit);
        struct recovery r = store_rig_recovery(rig);
        enum status st = recovery_run(&r, &rig->err);
        assert_int_equal(st ? st : engine_digest(r.engine), st ? STATUS_DAMAGED : digest);
        refusals += st != STATUS_OK;
        recovery_free(&r);
        sim_disk_flip_bit(&rig->disk, name, bit);
    }
    assert_in_range(refusals, 1, 399);
    buffer_free(&names);
}

static void checkpoint_of_another_folder_is_refused_by_name(void **state) {
    struct store_rig *rig = *state, *other;
    store_rig_setup((void **)&other);
    other->random.state++;
    store_rig_open(other);
    store_rig_fill(other, 3, 10);
    struct fs_name name = checkpoint_name(store_rig_checkpoint(other));
    store_rig_open(rig);
    store_rig_fill(rig, 10, 10);
    store_rig_checkpoint(rig);
    store_rig_stop(rig);
    sim_disk_put(&rig->disk, name.text, sim_disk_contents(&other->disk, name.text));
    store_rig_teardown((void **)&other);
    assert_refused_untouched(rig, STATUS_DAMAGED, name.text);
}

static void lone_checkpoint_is_a_complete_backup(void **state) {
    struct store_rig *rig = *state;
    store_rig_open(rig);
    store_rig_churn(rig, 300);
    uint64_t lsn = store_rig_checkpoint(rig), digest = engine_digest(rig->engine);
    store_rig_stop(rig);
    fs_discard(&rig->disk.fs, "HEAD");
    fs_discard(&rig->disk.fs, aof_segment_name(1).text);
    fs_discard(&rig->disk.fs, aof_segment_name(lsn + 1).text);
    store_rig_open(rig);
    assert_int_equal(engine_digest(rig->engine), digest);
    store_rig_fill(rig, 1, 10);
    store_rig_assert_survives(rig, SIM_POWER_CUT);
}

static void store_never_starts_empty_beside_files_of_redis(void **state) {
    struct store_rig *rig = *state;
    store_rig_open(rig);
    store_rig_stop(rig);
    const char *files[][2] = {{"dump.rdb", "x"},
                              {"appendonly.aof", "x"},
                              {"renamed.db", "REDIS0012"},
                              {"journal", "*2\r\n$6\r\nSELECT\r\n"}};
    for (size_t i = 0; i < COUNT_OF(files); i++) {
        sim_disk_put(&rig->disk, files[i][0], slice_of(files[i][1]));
        assert_refused_untouched(rig, STATUS_INVALID, files[i][0]);
        fs_discard(&rig->disk.fs, files[i][0]);
    }
    sim_disk_put(&rig->disk, "notes.txt", SLICE("Redis was here"));
    store_rig_open(rig);
}

static void too_few_databases_are_refused_with_the_reason(void **state) {
    struct store_rig *rig = *state;
    for (int with_checkpoint = 0; with_checkpoint < 2; with_checkpoint++) {
        rig->engine_settings.databases = 16;
        store_rig_open(rig);
        rig->client.db_index = 9;
        store_rig_fill(rig, 1, 10);
        if (with_checkpoint) store_rig_checkpoint(rig);
        store_rig_stop(rig);
        rig->engine_settings.databases = 9;
        assert_refused_untouched(rig, STATUS_INVALID, "databases");
    }
}

static void turning_the_log_on_takes_a_checkpoint_first(void **state) {
    struct store_rig *rig = *state;
    store_rig_open(rig);
    store_rig_fill(rig, 5, 10);
    store_rig_set(rig, "appendonly", "no");
    store_rig_fill(rig, 10, 10);
    store_rig_set(rig, "appendonly", "yes");
    assert_int_equal(store_info(rig->store).logging, AOF_STARTING);
    assert_true(store_info(rig->store).checkpoint.scheduled);
    store_rig_settle(rig);
    assert_int_equal(store_info(rig->store).logging, AOF_ON);
    store_rig_fill(rig, 15, 10);
    store_rig_assert_survives(rig, SIM_POWER_CUT);
}

static void failed_sync_as_the_log_is_turned_on_shows_at_once(void **state) {
    struct store_rig *rig = *state;
    store_rig_set(rig, "appendonly", "no");
    store_rig_open(rig);
    store_rig_fill(rig, 10, 10);
    store_rig_set(rig, "appendonly", "yes");
    while (!store_rig_has_file(rig, checkpoint_name(10).text)) {
        store_rig_tick(rig);
        sim_host_run_all(&rig->host);
    }
    rig->disk.sync_fails_in = 1;
    int wait_ms;
    assert_int_equal(store_tick(rig->store, &wait_ms, &rig->err), STATUS_IO);
    assert_non_null(store_failure(rig->store));
}

static void shutdown_saves_a_write_that_came_before_the_log_could_start(void **state) {
    struct store_rig *rig = *state;
    store_rig_set(rig, "appendonly", "no");
    store_rig_open(rig);
    store_rig_fill(rig, 10, 10);
    assert_ok(store_request_checkpoint(rig->store, &rig->err));
    store_rig_tick(rig);
    store_rig_set(rig, "appendonly", "yes");
    store_rig_send(rig, "SET late 1");
    store_rig_set(rig, "appendonly", "no");
    store_rig_settle(rig);
    store_rig_stop(rig);
    store_rig_open(rig);
    assert_string_equal(store_rig_send(rig, "EXISTS late"), ":1\r\n");
}

static void save_rule_needs_both_its_time_and_its_changes(void **state) {
    struct store_rig *rig = *state;
    store_rig_set(rig, "save", "100 5 10 1000");
    store_rig_open(rig);
    const struct {
        unsigned changes, seconds, completed;
    } steps[] = {{5, 99, 0}, {0, 1, 1}, {4, 500, 1}, {1, 0, 2}, {1000, 10, 3}};
    for (size_t i = 0; i < COUNT_OF(steps); i++) {
        store_rig_fill(rig, steps[i].changes, 10);
        sim_host_pass_ms(&rig->host, steps[i].seconds * 1000);
        store_rig_settle(rig);
        assert_int_equal(store_info(rig->store).checkpoint.completed, steps[i].completed);
    }
}

static void log_must_outgrow_both_the_minimum_and_the_last_checkpoint(void **state) {
    struct store_rig *rig = *state;
    store_rig_set(rig, "auto-aof-rewrite-min-size", "100kb");
    store_rig_open(rig);
    const struct {
        unsigned kilobytes, completed;
    } steps[] = {{90, 0}, {300, 1}, {200, 1}, {200, 2}};
    for (size_t i = 0; i < COUNT_OF(steps); i++) {
        store_rig_fill(rig, steps[i].kilobytes, 1000);
        store_rig_settle(rig);
        assert_int_equal(store_info(rig->store).checkpoint.completed, steps[i].completed);
    }
    store_rig_set(rig, "auto-aof-rewrite-percentage", "0");
    store_rig_fill(rig, 1000, 1000);
    store_rig_settle(rig);
    assert_int_equal(store_info(rig->store).checkpoint.completed, 2);
}

static void shutdown_gives_up_a_checkpoint_and_leaves_nothing_of_it(void **state) {
    struct store_rig *rig = *state;
    store_rig_open(rig);
    store_rig_fill(rig, 3000, 1000);
    assert_ok(store_request_checkpoint(rig->store, &rig->err));
    store_rig_tick(rig);
    store_rig_tick(rig);
    sim_host_run_all(&rig->host);
    assert_true(store_rig_has_file(rig, "checkpoint.tmp"));
    assert_ok(store_shutdown(rig->store, STORE_SAVE_IF_NEEDED, &rig->err));
    assert_false(store_rig_has_file(rig, "checkpoint.tmp"));
    assert_false(store_rig_has_file(rig, checkpoint_name(3000).text));
    store_rig_assert_survives(rig, SIM_POWER_CUT);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        STORE_RIG_TEST(random_commands_survive_crashes_and_checkpoints),
        STORE_RIG_TEST(nothing_is_committed_before_the_sync),
        STORE_RIG_TEST(everysec_releases_at_once_and_survives_a_kill),
        STORE_RIG_TEST(failed_sync_is_final),
        STORE_RIG_TEST(two_checkpoints_stay_with_the_log_since_the_older),
        STORE_RIG_TEST(rotten_older_checkpoint_does_not_count),
        STORE_RIG_TEST(bad_checkpoints_fall_back_and_lose_nothing),
        STORE_RIG_TEST(bad_checkpoint_that_the_log_cannot_replace_is_refused),
        STORE_RIG_TEST(any_flipped_bit_is_healed_or_refused),
        STORE_RIG_TEST(checkpoint_of_another_folder_is_refused_by_name),
        STORE_RIG_TEST(lone_checkpoint_is_a_complete_backup),
        STORE_RIG_TEST(store_never_starts_empty_beside_files_of_redis),
        STORE_RIG_TEST(too_few_databases_are_refused_with_the_reason),
        STORE_RIG_TEST(turning_the_log_on_takes_a_checkpoint_first),
        STORE_RIG_TEST(failed_sync_as_the_log_is_turned_on_shows_at_once),
        STORE_RIG_TEST(shutdown_saves_a_write_that_came_before_the_log_could_start),
        STORE_RIG_TEST(save_rule_needs_both_its_time_and_its_changes),
        STORE_RIG_TEST(log_must_outgrow_both_the_minimum_and_the_last_checkpoint),
        STORE_RIG_TEST(shutdown_gives_up_a_checkpoint_and_leaves_nothing_of_it),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
