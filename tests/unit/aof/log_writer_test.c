#include "aof/head.h"
#include "tests/unit/support/log_rig.h"

static struct log_rig *started(void **state, enum aof_policy policy) {
    log_rig_start(*state, 1, policy);
    return *state;
}

static uint64_t recovered_lsn(struct log_rig *rig, enum sim_crash crash, uint64_t from_lsn) {
    log_rig_crash(rig, crash);
    assert_int_equal(log_rig_read(rig, from_lsn), STATUS_NOT_FOUND);
    return rig->stop.next_lsn - 1;
}

static bool has_room(struct log_rig *rig, uint64_t bytes) {
    return aof_writer_reserve(rig->writer, bytes, UINT64_MAX, &rig->err) == STATUS_OK;
}

static void always_releases_a_whole_group_after_one_sync(void **state) {
    struct log_rig *rig = started(state, AOF_ALWAYS);
    uint64_t syncs = aof_writer_stats(rig->writer).syncs;
    for (int i = 0; i < 5; i++) {
        log_rig_append(rig, 1);
        assert_int_equal(log_rig_poll(rig), 0);
    }
    sim_host_run_all(&rig->host);
    assert_int_equal(log_rig_poll(rig), 5);
    assert_int_equal(aof_writer_stats(rig->writer).syncs, syncs + 1);
    assert_int_equal(recovered_lsn(rig, SIM_POWER_CUT, 1), 5);
}

static void lone_client_needs_no_worker(void **state) {
    struct log_rig *rig = started(state, AOF_ALWAYS);
    log_rig_append(rig, 1);
    assert_ok(aof_writer_poll(rig->writer, true, &rig->err));
    assert_int_equal(aof_writer_committed_lsn(rig->writer), 1);
    assert_false(sim_host_run_job(&rig->host));
}

static void everysec_syncs_within_its_bound(void **state) {
    struct log_rig *rig = started(state, AOF_EVERYSEC);
    log_rig_append(rig, 1);
    for (int ms = 0; ms < AOF_MAX_LAG_MS; ms += AOF_POLL_MS) {
        assert_int_equal(log_rig_poll(rig), 1);
        sim_host_run_all(&rig->host);
        if (ms == 0) assert_int_equal(aof_writer_synced_lsn(rig->writer), 0);
        sim_host_pass_ms(&rig->host, AOF_POLL_MS);
    }
    assert_int_equal(aof_writer_synced_lsn(rig->writer), 1);
}

static void everysec_holds_replies_while_the_disk_lags(void **state) {
    struct log_rig *rig = started(state, AOF_EVERYSEC);
    log_rig_append(rig, 1);
    sim_host_pass_ms(&rig->host, AOF_MAX_LAG_MS - 1);
    log_rig_append(rig, 1);
    assert_int_equal(log_rig_poll(rig), 2);
    sim_host_pass_ms(&rig->host, 1);
    log_rig_append(rig, 1);
    assert_int_equal(log_rig_poll(rig), 2);
    sim_host_run_all(&rig->host);
    assert_int_equal(log_rig_poll(rig), 3);
    assert_int_equal(aof_writer_stats(rig->writer).lag_stalls, 1);
}

static void policy_no_never_syncs_until_it_is_made_stricter(void **state) {
    struct log_rig *rig = started(state, AOF_NO);
    log_rig_append(rig, 2);
    sim_host_pass_ms(&rig->host, 60000);
    assert_int_equal(log_rig_poll(rig), 2);
    assert_false(sim_host_run_job(&rig->host));
    assert_ok(aof_writer_set_policy(rig->writer, AOF_ALWAYS, &rig->err));
    assert_int_equal(recovered_lsn(rig, SIM_POWER_CUT, 1), 2);
}

static void head_catches_up_within_a_second(void **state) {
    struct log_rig *rig = started(state, AOF_ALWAYS);
    log_rig_poll(rig);
    log_rig_append_synced(rig, 4);
    sim_host_pass_ms(&rig->host, 1000);
    log_rig_poll(rig);
    sim_host_run_all(&rig->host);
    struct aof_head head;
    assert_ok(aof_head_read(rig->fs, &head, &rig->err));
    assert_int_equal(head.synced_lsn, 4);
}

static void failed_sync_is_final(void **state) {
    struct log_rig *rig = started(state, AOF_ALWAYS);
    log_rig_append(rig, 1);
    rig->disk.sync_fails_in = 1;
    for (int i = 0; i < 2; i++) {
        assert_int_equal(aof_writer_sync(rig->writer, &rig->err), STATUS_IO);
        assert_error_has(&rig->err, "sync log-00000000000000000001.aof");
    }
    assert_int_equal(log_rig_try_append(rig), STATUS_IO);
    assert_int_equal(aof_writer_finish(rig->writer, &rig->err), STATUS_IO);
    assert_int_equal(aof_writer_committed_lsn(rig->writer), 0);
}

static void append_and_overlap(struct log_rig *rig) {
    log_rig_append(rig, 1);
    assert_ok(aof_writer_start_sync(rig->writer, SYNC_OVERLAPPING, &rig->err));
}

/* Returns the LSN that was committed before them. The later one has succeeded, and it alone. */
static uint64_t finish_two_syncs_out_of_order(struct log_rig *rig) {
    aof_writer_leave_syncs_to_host(rig->writer);
    for (int tries = 0; tries < 100; tries++) {
        uint64_t before = rig->lsn;
        append_and_overlap(rig);
        append_and_overlap(rig);
        assert_true(sim_host_run_job(&rig->host));
        uint64_t synced = aof_writer_synced_lsn(rig->writer);
        if (synced == before) return before;
        assert_int_equal(synced, before + 1);
        sim_host_run_all(&rig->host);
    }
    fail_msg("the later sync never had to wait for the earlier");
    return 0;
}

static void overlapping_sync_counts_once_the_earlier_one_has_succeeded(void **state) {
    struct log_rig *rig = started(state, AOF_ALWAYS);
    uint64_t before = finish_two_syncs_out_of_order(rig);
    sim_host_run_all(&rig->host);
    assert_int_equal(log_rig_poll(rig), before + 2);
    assert_int_equal(recovered_lsn(rig, SIM_POWER_CUT, 1), before + 2);
}

static void overlapping_sync_cannot_hide_a_failure(void **state) {
    struct log_rig *rig = started(state, AOF_ALWAYS);
    uint64_t before = finish_two_syncs_out_of_order(rig);
    rig->disk.sync_fails_in = 1;
    sim_host_run_all(&rig->host);
    assert_int_equal(aof_writer_poll(rig->writer, false, &rig->err), STATUS_IO);
    assert_int_equal(aof_writer_synced_lsn(rig->writer), before);
}

/* The two run in either order, and the first to run fails. */
static void no_overlapping_sync_counts_after_a_failure(void **state) {
    struct log_rig *rig = *state;
    for (int round = 0; round < 16; round++) {
        log_rig_start(rig, 1, AOF_ALWAYS);
        aof_writer_leave_syncs_to_host(rig->writer);
        uint64_t before = rig->lsn;
        append_and_overlap(rig);
        append_and_overlap(rig);
        rig->disk.sync_fails_in = 1;
        sim_host_run_all(&rig->host);
        assert_int_equal(aof_writer_synced_lsn(rig->writer), before);
        log_rig_crash(rig, SIM_POWER_CUT);
    }
}

static void nothing_overlaps_the_sync_that_names_a_new_segment(void **state) {
    struct log_rig *rig = started(state, AOF_ALWAYS);
    log_rig_append_synced(rig, 1);
    assert_true(aof_writer_sync_state(rig->writer).can_overlap);
    assert_ok(aof_writer_rotate(rig->writer, &rig->err));
    assert_false(aof_writer_sync_state(rig->writer).can_overlap);
    append_and_overlap(rig);
    assert_true(sim_host_run_job(&rig->host));
    assert_false(sim_host_run_job(&rig->host));
    assert_int_equal(log_rig_poll(rig), 2);
    assert_int_equal(recovered_lsn(rig, SIM_POWER_CUT, 1), 2);
}

static void restart_rewrites_what_a_failed_sync_left_in_the_cache(void **state) {
    struct log_rig *rig = started(state, AOF_NO);
    for (uint64_t round = 1; round <= 8; round++) {
        log_rig_append(rig, 20);
        rig->disk.sync_fails_in = 1;
        assert_int_equal(aof_writer_sync(rig->writer, &rig->err), STATUS_IO);
        log_rig_crash(rig, SIM_KILL);
        log_rig_start(rig, 1, AOF_NO);
        assert_int_equal(recovered_lsn(rig, SIM_POWER_CUT, 1), 20 * round);
        log_rig_start(rig, 1, AOF_NO);
    }
}

static void short_and_interrupted_writes_give_the_same_log(void **state) {
    void *other;
    log_rig_setup(&other);
    struct log_rig *rigs[] = {*state, other};
    rigs[1]->disk.is_restless = true;
    for (size_t i = 0; i < 2; i++) {
        log_rig_start(rigs[i], 1, AOF_ALWAYS);
        log_rig_append_synced(rigs[i], 200);
        log_rig_finish(rigs[i]);
    }
    assert_true(rigs[1]->disk.operations > rigs[0]->disk.operations);
    assert_slice_equal(sim_disk_contents(&rigs[0]->disk, aof_segment_name(1).text),
                       sim_disk_contents(&rigs[1]->disk, aof_segment_name(1).text));
    log_rig_teardown(&other);
}

static void admitted_write_fits_and_the_disk_is_used_to_the_end(void **state) {
    struct log_rig *rig = started(state, AOF_ALWAYS);
    rig->disk.capacity = 100 * KIB;
    assert_false(has_room(rig, MIB));
    while (has_room(rig, RIG_PAYLOAD_SIZE)) log_rig_append(rig, 1);
    assert_true(log_rig_offset(1, rig->lsn + 2) > 92 * KIB);
    assert_int_equal(log_rig_try_append(rig), STATUS_FULL);
    rig->disk.capacity = MIB;
    log_rig_append_synced(rig, 1);
    assert_int_equal(recovered_lsn(rig, SIM_POWER_CUT, 1), rig->lsn);
}

static void head_that_was_cut_short_does_not_fail_on_a_full_disk(void **state) {
    struct log_rig *rig = started(state, AOF_ALWAYS);
    log_rig_append_synced(rig, 1);
    log_rig_finish(rig);
    uint8_t slot[512];
    memcpy(slot, sim_disk_contents(&rig->disk, AOF_HEAD_NAME).data, sizeof slot);
    sim_disk_put(&rig->disk, AOF_HEAD_NAME, slice_make(slot, sizeof slot));
    rig->disk.capacity = sim_folder_used_bytes(&rig->disk.folder) + 1024; /* for a segment */
    log_rig_start(rig, 1, AOF_ALWAYS);
    rig->disk.capacity = UINT64_MAX;
    log_rig_append_synced(rig, 1);
    assert_int_equal(recovered_lsn(rig, SIM_POWER_CUT, 1), 2);
}

static void full_disk_does_not_prevent_a_start(void **state) {
    struct log_rig *rig = started(state, AOF_NO);
    log_rig_append(rig, 3);
    log_rig_crash(rig, SIM_KILL);
    log_rig_cut(rig, 1, log_rig_offset(1, 3) + 80);
    rig->disk.capacity = 0;
    log_rig_start(rig, 1, AOF_ALWAYS);
    assert_false(has_room(rig, 1));
    assert_int_equal(log_rig_poll(rig), 2);
    rig->disk.capacity = MIB;
    assert_true(has_room(rig, 1));
    log_rig_append_synced(rig, 2);
    assert_int_equal(recovered_lsn(rig, SIM_POWER_CUT, 1), 4);
}

static void shutdown_on_a_full_disk_rewrites_a_head_that_was_only_cached(void **state) {
    struct log_rig *rig = started(state, AOF_ALWAYS);
    for (uint64_t lsn = 1; lsn <= 8; lsn++) {
        log_rig_append_synced(rig, 1);
        rig->disk.sync_fails_in = 1;
        assert_int_equal(aof_writer_finish(rig->writer, &rig->err), STATUS_IO);
        log_rig_crash(rig, SIM_KILL);
        rig->disk.capacity = 0;
        log_rig_start(rig, 1, AOF_ALWAYS);
        log_rig_finish(rig);
        assert_int_equal(recovered_lsn(rig, SIM_POWER_CUT, 1), lsn);
        assert_int_equal(rig->stop.vouched_lsn, lsn);
        rig->disk.capacity = MIB;
        log_rig_start(rig, 1, AOF_ALWAYS);
    }
}

static void rotation_does_not_wait_and_gives_the_reserve_back(void **state) {
    struct log_rig *rig = started(state, AOF_NO);
    log_rig_append(rig, 3);
    log_rig_rotate(rig);
    log_rig_append(rig, 1);
    assert_false(aof_writer_cut_is_synced(rig->writer, 3));
    sim_host_run_all(&rig->host);
    assert_true(aof_writer_cut_is_synced(rig->writer, 3));
    assert_int_equal(sim_disk_contents(&rig->disk, aof_segment_name(1).text).size,
                     log_rig_offset(1, 4));
}

static void deleted_live_segment_is_noticed_and_replaced(void **state) {
    struct log_rig *rig = started(state, AOF_ALWAYS);
    for (unsigned frames = 0; frames <= 2; frames += 2) {
        log_rig_append_synced(rig, frames);
        log_rig_remove(rig, 1);
        assert_true(aof_writer_files_are_lost(rig->writer));
        log_rig_rotate(rig);
        assert_false(aof_writer_files_are_lost(rig->writer));
    }
    log_rig_append_synced(rig, 1);
    assert_int_equal(recovered_lsn(rig, SIM_POWER_CUT, 3), 3);
}

/* LSNs 1 and 2 are logged, 3 to 5 are not, and 6 follows the cut of a checkpoint. */
static struct log_rig *switched_off_and_on(void **state) {
    struct log_rig *rig = started(state, AOF_ALWAYS);
    log_rig_append(rig, 2);
    assert_ok(aof_writer_set_logging(rig->writer, false, &rig->err));
    log_rig_append(rig, 3);
    assert_int_equal(log_rig_poll(rig), 5);
    assert_ok(aof_writer_set_logging(rig->writer, true, &rig->err));
    log_rig_rotate(rig);
    log_rig_append_synced(rig, 1);
    assert_int_equal(aof_writer_logging(rig->writer), AOF_STARTING);
    return rig;
}

static void crash_before_logging_has_resumed_falls_back_to_the_old_log(void **state) {
    assert_int_equal(recovered_lsn(switched_off_and_on(state), SIM_KILL, 1), 2);
}

static void logging_resumes_with_its_checkpoint_and_then_depends_on_it(void **state) {
    struct log_rig *rig = switched_off_and_on(state);
    assert_ok(aof_writer_checkpointed(rig->writer, 4, &rig->err));
    assert_int_equal(aof_writer_logging(rig->writer), AOF_STARTING);
    assert_ok(aof_writer_checkpointed(rig->writer, 5, &rig->err));
    assert_int_equal(aof_writer_logging(rig->writer), AOF_ON);
    assert_int_equal(recovered_lsn(rig, SIM_POWER_CUT, 6), 6);
    assert_int_equal(log_rig_read(rig, 1), STATUS_DAMAGED);
}

static void segment_that_ends_before_logging_has_resumed_is_synced(void **state) {
    struct log_rig *rig = switched_off_and_on(state);
    log_rig_append(rig, 40);
    log_rig_rotate(rig);
    assert_ok(aof_writer_checkpointed(rig->writer, 46, &rig->err));
    assert_int_equal(recovered_lsn(rig, SIM_POWER_CUT, 6), 46);
}

static void logging_does_not_resume_on_a_failed_sync(void **state) {
    struct log_rig *rig = switched_off_and_on(state);
    rig->disk.sync_fails_in = 1;
    assert_int_equal(aof_writer_checkpointed(rig->writer, 5, &rig->err), STATUS_IO);
    assert_int_equal(aof_writer_logging(rig->writer), AOF_STARTING);
}

static void logging_resumes_at_once_if_nothing_went_unlogged(void **state) {
    struct log_rig *rig = started(state, AOF_ALWAYS);
    assert_ok(aof_writer_set_logging(rig->writer, false, &rig->err));
    assert_ok(aof_writer_set_logging(rig->writer, true, &rig->err));
    assert_int_equal(aof_writer_logging(rig->writer), AOF_ON);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        LOG_RIG_TEST(always_releases_a_whole_group_after_one_sync),
        LOG_RIG_TEST(lone_client_needs_no_worker),
        LOG_RIG_TEST(everysec_syncs_within_its_bound),
        LOG_RIG_TEST(everysec_holds_replies_while_the_disk_lags),
        LOG_RIG_TEST(policy_no_never_syncs_until_it_is_made_stricter),
        LOG_RIG_TEST(head_catches_up_within_a_second),
        LOG_RIG_TEST(failed_sync_is_final),
        LOG_RIG_TEST(overlapping_sync_counts_once_the_earlier_one_has_succeeded),
        LOG_RIG_TEST(overlapping_sync_cannot_hide_a_failure),
        LOG_RIG_TEST(no_overlapping_sync_counts_after_a_failure),
        LOG_RIG_TEST(nothing_overlaps_the_sync_that_names_a_new_segment),
        LOG_RIG_TEST(restart_rewrites_what_a_failed_sync_left_in_the_cache),
        LOG_RIG_TEST(short_and_interrupted_writes_give_the_same_log),
        LOG_RIG_TEST(admitted_write_fits_and_the_disk_is_used_to_the_end),
        LOG_RIG_TEST(head_that_was_cut_short_does_not_fail_on_a_full_disk),
        LOG_RIG_TEST(full_disk_does_not_prevent_a_start),
        LOG_RIG_TEST(shutdown_on_a_full_disk_rewrites_a_head_that_was_only_cached),
        LOG_RIG_TEST(rotation_does_not_wait_and_gives_the_reserve_back),
        LOG_RIG_TEST(deleted_live_segment_is_noticed_and_replaced),
        LOG_RIG_TEST(crash_before_logging_has_resumed_falls_back_to_the_old_log),
        LOG_RIG_TEST(logging_resumes_with_its_checkpoint_and_then_depends_on_it),
        LOG_RIG_TEST(segment_that_ends_before_logging_has_resumed_is_synced),
        LOG_RIG_TEST(logging_does_not_resume_on_a_failed_sync),
        LOG_RIG_TEST(logging_resumes_at_once_if_nothing_went_unlogged),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
