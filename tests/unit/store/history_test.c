/* What stays of a store's past, and for how long. */
#include <errno.h>

#include "recovery/rescue/check.h"
#include "recovery/retention.h"
#include "tests/unit/support/store_rig.h"
#include "tests/unit/support/unit.h"

enum { MINUTE_MS = 60000, HOUR_MS = 60 * MINUTE_MS };

static struct store_rig *opened(void **state, const char *keep, const char *max_size) {
    struct store_rig *rig = *state;
    store_rig_set(rig, "history-keep", keep);
    store_rig_set(rig, "history-max-size", max_size);
    store_rig_open(rig);
    return rig;
}

static struct history_info history(const struct store_rig *rig) {
    return store_info(rig->store).history;
}

static void idle(struct store_rig *rig, int minutes) {
    for (int i = 0; i < minutes; i++) {
        sim_host_pass_ms(&rig->host, MINUTE_MS);
        for (int turn = 0; turn < 3; turn++) store_rig_settle(rig);
    }
}

/* Each round logs about 20 KB over the same few keys, and ends with a checkpoint. */
static void run_rounds(struct store_rig *rig, int rounds) {
    for (int i = 0; i < rounds; i++) {
        for (int j = 0; j < 20; j++) store_rig_fill(rig, 10, 100);
        store_rig_checkpoint(rig);
        store_rig_settle(rig);
    }
}

static bool folder_holds(struct store_rig *rig, const char *text) {
    const struct buffer *entries = &rig->disk.folder.entries;
    for (size_t i = 0; i < ARRAY_COUNT(entries, struct sim_entry); i++) {
        struct slice bytes =
            sim_disk_contents(&rig->disk, ARRAY_ITEMS(entries, struct sim_entry)[i].name.text);
        if (bytes.size && memmem(bytes.data, bytes.size, text, strlen(text))) return true;
    }
    return false;
}

static bool can_rebuild(struct store_rig *rig, uint64_t lsn) {
    struct recovery r = store_rig_recovery(rig);
    assert_ok(recovery_survey(&r, &rig->err));
    assert_ok(recovery_load(&r, lsn, &rig->err));
    bool can = recovery_replay(&r, lsn, (struct replay_filter){0}, &rig->err) == STATUS_OK &&
               r.report.lsn >= lsn;
    recovery_free(&r);
    return can;
}

static uint64_t flush(struct store_rig *rig, const char *command) {
    uint64_t lsn = engine_lsn(rig->engine);
    store_rig_send(rig, "%s", command);
    store_rig_commit(rig);
    return lsn;
}

static void many_checkpoints_leave_all_the_log_and_few_bases(void **state) {
    struct store_rig *rig = opened(state, "auto", "auto");
    run_rounds(rig, 30);
    assert_int_equal(history(rig).oldest_lsn, 0);
    assert_int_equal(history(rig).base_count, 1); /* the spare */
    assert_true(can_rebuild(rig, 1));
}

static void the_log_stays_within_its_size_and_uses_most_of_it(void **state) {
    struct store_rig *rig = opened(state, "24h", "400kb");
    run_rounds(rig, 25);
    for (int i = 0; i < 25; i++) {
        run_rounds(rig, 1);
        assert_in_range(history(rig).log_bytes, 250 * KIB, 400 * KIB);
        assert_true(can_rebuild(rig, history(rig).oldest_lsn + 1));
        assert_false(can_rebuild(rig, history(rig).oldest_lsn - 1));
    }
}

static void history_reaches_back_as_long_as_it_is_kept(void **state) {
    struct store_rig *rig = opened(state, "1h", "auto");
    for (int minute = 5; minute < 300; minute += 5) {
        run_rounds(rig, 1);
        idle(rig, 5);
        int64_t reach_ms = clock_wall_ms(&rig->host.clock) - history(rig).oldest_ms;
        assert_in_range(reach_ms, MIN(minute, 55) * MINUTE_MS, HOUR_MS * 3 / 2);
        assert_in_range(history(rig).base_count, 0, 5);
    }
}

static void deleted_data_leaves_a_quiet_store_even_across_restarts(void **state) {
    struct store_rig *rig = opened(state, "20m", "auto");
    store_rig_send(rig, "MSET secret SWORDFISH other 1");
    store_rig_checkpoint(rig);
    sim_disk_put(&rig->disk, "torn-00000000000000000001.tail", SLICE("SWORDFISH"));
    store_rig_send(rig, "DEL secret");
    store_rig_commit(rig);
    for (int minute = 3; minute < 40; minute += 3) {
        idle(rig, 3);
        if (minute < 20) assert_true(can_rebuild(rig, 1));
        store_rig_assert_survives(rig, SIM_POWER_CUT);
    }
    assert_false(folder_holds(rig, "SWORDFISH"));
    idle(rig, 100);
    assert_int_equal(store_info(rig->store).checkpoint.completed, 0);
}

static void more_spares_than_usual_do_not_age(void **state) {
    store_rig_set(*state, "checkpoint-keep", "3");
    struct store_rig *rig = opened(state, "1m", "auto");
    run_rounds(rig, 5);
    idle(rig, 10);
    assert_int_equal(history(rig).base_count, 2);
}

static void data_before_a_flush_outlasts_later_history(void **state) {
    struct store_rig *rig = opened(state, "1h", "200kb");
    run_rounds(rig, 12);
    uint64_t lsn = flush(rig, "FLUSHDB");
    store_rig_assert_survives(rig, SIM_KILL); /* Only the log knows of it yet. */
    run_rounds(rig, 15);
    store_rig_assert_survives(rig, SIM_KILL);
    run_rounds(rig, 15);
    assert_true(history(rig).oldest_lsn > lsn && can_rebuild(rig, lsn));
    assert_int_equal(history(rig).flushes_apart, 1);
    assert_in_range(history(rig).log_bytes, 0, 200 * KIB);

    struct recovery r = store_rig_recovery(rig);
    struct check check = {0};
    assert_ok(check_run(&r, &check, &rig->err));
    assert_true(!check.damaged && check.log.gaps.size > 0);
    check_free(&check);
    recovery_free(&r);

    idle(rig, 61);
    assert_false(can_rebuild(rig, lsn));
}

static void the_mark_of_a_lost_flush_does_not_displace_a_real_one(void **state) {
    struct store_rig *rig = opened(state, "1h", "1kb");
    run_rounds(rig, 2);
    uint64_t lsn = flush(rig, "FLUSHDB");
    run_rounds(rig, 1);
    sim_disk_put(&rig->disk, flush_mark_name(engine_lsn(rig->engine) + 5).text, SLICE(""));
    store_rig_assert_survives(rig, SIM_POWER_CUT);
    run_rounds(rig, 5);
    assert_true(can_rebuild(rig, lsn));
}

static void a_filling_disk_takes_history_then_the_flush_then_the_spare(void **state) {
    struct store_rig *rig = opened(state, "24h", "1mb");
    run_rounds(rig, 5);
    uint64_t lsn = flush(rig, "FLUSHALL");
    run_rounds(rig, 30);
    bool had_flush_alone = false, had_spare_alone = false;
    for (rig->disk.capacity = 3 * MIB; history(rig).base_count > 0; rig->disk.capacity -= 8 * KIB) {
        for (int turn = 0; turn < 3; turn++) {
            sim_host_pass_ms(&rig->host, AOF_POLL_MS);
            store_rig_settle(rig);
        }
        assert_false(store_info(rig->store).disk_full);
        bool has_flush = can_rebuild(rig, lsn);
        had_flush_alone |= has_flush && history(rig).base_count <= 2 && history(rig).flushes_apart;
        had_spare_alone |= !has_flush && history(rig).base_count == 1;
        assert_true(has_flush || history(rig).base_count <= 1);
    }
    assert_true(had_flush_alone && had_spare_alone);
    assert_logged(rig, "bytes of history");
}

static void a_half_written_frame_does_not_bridge_unlogged_writes(void **state) {
    struct store_rig *rig = opened(state, "auto", "auto");
    run_rounds(rig, 2);
    store_rig_set(rig, "appendfsync", "everysec"); /* which writes no zeros ahead of a frame */
    store_rig_fill(rig, 1, 10);
    store_rig_send(rig, "SET unlogged %0400d", 1);
    rig->disk.write_errno = EIO;
    store_rig_set(rig, "appendonly", "no");
    rig->disk.write_errno = 0;
    idle(rig, 1); /* A checkpoint on a disk that still seems full would trim the segment. */
    uint64_t lsn = store_rig_checkpoint(rig);
    store_rig_crash(rig, SIM_KILL);
    store_rig_set(rig, "appendonly", "yes");
    store_rig_open(rig);
    assert_int_equal(history(rig).oldest_lsn, lsn);
}

static void a_cache_has_no_history_unless_it_is_asked_for(void **state) {
    struct store_rig *rig = *state;
    rig->engine_settings.maxmemory_policy = EVICT_ALLKEYS_LRU;
    opened(state, "auto", "auto");
    run_rounds(rig, 3);
    assert_false(can_rebuild(rig, 1));
    uint64_t lsn = engine_lsn(rig->engine);
    store_rig_set(rig, "history-keep", "24h");
    run_rounds(rig, 3);
    assert_true(can_rebuild(rig, lsn));
    store_rig_set(rig, "history-keep", "auto");
    idle(rig, 1);
    assert_false(can_rebuild(rig, lsn));
}

static void the_hourly_checkpoint_waits_for_a_tenth_unless_it_was_set(void **state) {
    struct store_rig *rig = opened(state, "auto", "auto");
    store_rig_fill(rig, 1000, 1000);
    store_rig_checkpoint(rig);
    store_rig_fill(rig, 50, 1000);
    idle(rig, 130);
    assert_int_equal(store_info(rig->store).checkpoint.completed, 1);
    store_rig_fill(rig, 70, 1000);
    idle(rig, 1);
    assert_int_equal(store_info(rig->store).checkpoint.completed, 2);
    store_rig_set(rig, "save", "3600 1");
    store_rig_fill(rig, 1, 10);
    idle(rig, 61);
    assert_int_equal(store_info(rig->store).checkpoint.completed, 3);
}

static void the_hourly_checkpoint_keeps_a_dump_current(void **state) {
    struct store_rig *rig = *state;
    rig->settings.writes_dumps = true;
    opened(state, "auto", "auto");
    store_rig_fill(rig, 1000, 1000);
    assert_ok(store_save(rig->store, &rig->err));
    store_rig_fill(rig, 1, 10);
    idle(rig, 61);
    assert_int_equal(store_info(rig->store).save.completed, 2);
}

static void a_flush_is_not_joined_to_all_the_log_that_follows(void **state) {
    struct store_rig *rig = opened(state, "auto", "auto");
    run_rounds(rig, 1);
    uint64_t lsn = flush(rig, "FLUSHALL");
    run_rounds(rig, 30);
    store_rig_set(rig, "history-max-size", "200kb");
    idle(rig, 1);
    assert_true(can_rebuild(rig, lsn));
    assert_in_range(history(rig).log_bytes, 0, 200 * KIB);
}

static void no_rule_takes_the_newest_stretch_or_one_past_the_floor(void **state) {
    (void)state;
    struct random r = unit_random();
    for (int round = 0; round < 5000; round++) {
        struct stretch stretches[12];
        enum fate fates[COUNT_OF(stretches)];
        size_t count = 1 + random_below(&r, COUNT_OF(stretches));
        for (size_t i = 0; i < count; i++)
            stretches[i] = (struct stretch){.base_lsn = 10 * i,
                                            .base_bytes = random_below(&r, 50),
                                            .log_bytes = random_below(&r, 100),
                                            .first_ms = 10 * (int64_t)i + 1,
                                            .last_ms = 10 * (int64_t)i + 9,
                                            .has_flush = random_one_in(&r, 4),
                                            .is_broken = random_one_in(&r, 8)};
        struct retention rules = {.checkpoint_count = 1 + random_below(&r, 4),
                                  .now_ms = (int64_t)random_below(&r, 300),
                                  .keep_ms = (int64_t)random_below(&r, 200),
                                  .max_bytes = random_below(&r, 2000),
                                  .wanted_bytes = random_below(&r, 2) * random_below(&r, 500),
                                  .needed_bytes = random_below(&r, 2) * random_below(&r, 500),
                                  .floor_lsn = random_below(&r, 150)};
        retention_decide(&rules, stretches, count, fates);
        for (size_t i = 0; i < count; i++) {
            if (i + 1 == count || stretches[i + 1].base_lsn > rules.floor_lsn)
                assert_int_equal(fates[i], FATE_KEEP);
            if (fates[i] == FATE_JOIN)
                assert_true(i > 0 && fates[i - 1] != FATE_DROP && !stretches[i - 1].is_broken);
        }
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        STORE_RIG_TEST(many_checkpoints_leave_all_the_log_and_few_bases),
        STORE_RIG_TEST(the_log_stays_within_its_size_and_uses_most_of_it),
        STORE_RIG_TEST(history_reaches_back_as_long_as_it_is_kept),
        STORE_RIG_TEST(deleted_data_leaves_a_quiet_store_even_across_restarts),
        STORE_RIG_TEST(more_spares_than_usual_do_not_age),
        STORE_RIG_TEST(data_before_a_flush_outlasts_later_history),
        STORE_RIG_TEST(the_mark_of_a_lost_flush_does_not_displace_a_real_one),
        STORE_RIG_TEST(a_filling_disk_takes_history_then_the_flush_then_the_spare),
        STORE_RIG_TEST(a_half_written_frame_does_not_bridge_unlogged_writes),
        STORE_RIG_TEST(a_cache_has_no_history_unless_it_is_asked_for),
        STORE_RIG_TEST(the_hourly_checkpoint_waits_for_a_tenth_unless_it_was_set),
        STORE_RIG_TEST(the_hourly_checkpoint_keeps_a_dump_current),
        STORE_RIG_TEST(a_flush_is_not_joined_to_all_the_log_that_follows),
        cmocka_unit_test(no_rule_takes_the_newest_stretch_or_one_past_the_floor),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
