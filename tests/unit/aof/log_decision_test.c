/* The decision table of docs/durability.md, a test for each row, in its order. */
#include "aof/head.h"
#include "tests/unit/support/log_rig.h"

static void expect_end(struct log_rig *rig, uint64_t from_lsn, uint64_t last_lsn, bool torn) {
    assert_int_equal(log_rig_read(rig, from_lsn), STATUS_NOT_FOUND);
    assert_int_equal(rig->stop.next_lsn, last_lsn + 1);
    assert_int_equal(rig->stop.torn_bytes > 0, torn);
    assert_int_equal(rig->stop.cause != NULL, torn);

    log_rig_start(rig, from_lsn, AOF_ALWAYS);
    assert_int_equal(rig->repair.kept_as.text[0] != 0, torn);
    log_rig_append_synced(rig, 2);
    log_rig_crash(rig, SIM_POWER_CUT);
    assert_int_equal(log_rig_read(rig, from_lsn), STATUS_NOT_FOUND);
    assert_int_equal(rig->stop.next_lsn, last_lsn + 3);
    assert_int_equal(rig->stop.torn_bytes, 0);
}

static void expect_damage(struct log_rig *rig, uint64_t segment_lsn, uint64_t offset,
                          const char *cause) {
    assert_int_equal(log_rig_read(rig, 1), STATUS_DAMAGED);
    assert_string_equal(rig->stop.file.text, aof_segment_name(segment_lsn).text);
    assert_int_equal(rig->stop.offset, offset);
    assert_error_has(&rig->err, rig->stop.file.text);
    assert_error_has(&rig->err, cause);
}

/* LSNs 1 to 3 are synced, and 4 to 6 only written. */
static struct log_rig *half_synced(void **state) {
    struct log_rig *rig = *state;
    log_rig_start(rig, 1, AOF_NO);
    log_rig_append_synced(rig, 3);
    log_rig_append(rig, 3);
    return rig;
}

/* The same, and 7 to 9 in a segment that is not yet durable. */
static struct log_rig *killed_while_rotating(void **state) {
    struct log_rig *rig = half_synced(state);
    log_rig_rotate(rig);
    log_rig_append(rig, 3);
    log_rig_crash(rig, SIM_KILL);
    return rig;
}

/* Segments 1, 4 and 7 with three LSNs each, after a clean shutdown. */
static struct log_rig *three_segments(void **state) {
    struct log_rig *rig = *state;
    log_rig_start(rig, 1, AOF_ALWAYS);
    for (int i = 0; i < 3; i++) {
        log_rig_rotate(rig);
        log_rig_append_synced(rig, 3);
    }
    log_rig_finish(rig);
    return rig;
}

static void no_log_is_an_empty_log(void **state) {
    expect_end(*state, 8, 7, false);
}

static void reserved_zeros_are_a_clean_end(void **state) {
    struct log_rig *rig = half_synced(state);
    log_rig_crash(rig, SIM_KILL);
    assert_true(sim_disk_contents(&rig->disk, aof_segment_name(1).text).size > 32 * KIB);
    expect_end(rig, 1, 6, false);
}

static void garbage_after_the_last_frame_is_kept_aside(void **state) {
    struct log_rig *rig = half_synced(state);
    log_rig_crash(rig, SIM_KILL);
    log_rig_spoil(rig, 1, log_rig_offset(1, 7) + 2);
    expect_end(rig, 1, 6, true);
    assert_slice_equal(sim_disk_contents(&rig->disk, rig->repair.kept_as.text), SLICE("\0\0\1"));
}

static void bad_unvouched_frame_is_a_torn_tail_although_good_ones_follow(void **state) {
    struct log_rig *rig = half_synced(state);
    log_rig_crash(rig, SIM_KILL);
    log_rig_spoil(rig, 1, log_rig_offset(1, 4) + 70);
    expect_end(rig, 1, 3, true);
    assert_int_equal(sim_disk_contents(&rig->disk, rig->repair.kept_as.text).size,
                     3 * RIG_FRAME_SIZE);
}

static void torn_tail_takes_later_segments_with_it(void **state) {
    struct log_rig *rig = killed_while_rotating(state);
    log_rig_cut(rig, 1, log_rig_offset(1, 6));
    expect_end(rig, 1, 5, true);
    assert_null(sim_disk_contents(&rig->disk, aof_segment_name(7).text).data);
}

static void bad_header_of_a_segment_newer_than_head_is_a_torn_tail(void **state) {
    struct log_rig *rig = killed_while_rotating(state);
    log_rig_spoil(rig, 7, 20);
    expect_end(rig, 1, 6, true);
}

static void bad_frame_that_a_later_frame_vouches_for_is_damage(void **state) {
    struct log_rig *rig = half_synced(state);
    log_rig_crash(rig, SIM_KILL);
    log_rig_spoil(rig, 1, log_rig_offset(1, 3) + 33);
    expect_damage(rig, 1, log_rig_offset(1, 3), "bad frame header checksum");
}

static void bad_frame_that_head_vouches_for_is_damage(void **state) {
    struct log_rig *rig = three_segments(state);
    log_rig_spoil(rig, 7, log_rig_offset(7, 9) + 70);
    expect_damage(rig, 7, log_rig_offset(7, 9), "bad payload checksum");
}

static void log_that_ends_before_what_head_vouches_for_is_damage(void **state) {
    struct log_rig *rig = three_segments(state);
    log_rig_cut(rig, 7, log_rig_offset(7, 9));
    expect_damage(rig, 7, log_rig_offset(7, 9), "ends early");
    log_rig_cut(rig, 1, log_rig_offset(1, 2));
    expect_damage(rig, 1, log_rig_offset(1, 2), "ends early");
}

static void missing_segment_is_damage(void **state) {
    struct log_rig *rig = three_segments(state);
    log_rig_remove(rig, 4);
    expect_damage(rig, 4, 0, "missing");
    log_rig_remove(rig, 1);
    expect_damage(rig, 1, 0, "missing");
}

static void loss_of_the_segment_that_head_names_is_damage(void **state) {
    struct log_rig *rig = half_synced(state);
    log_rig_rotate(rig);
    sim_host_run_all(&rig->host);
    log_rig_append_synced(rig, 1);
    log_rig_crash(rig, SIM_POWER_CUT);
    log_rig_spoil(rig, 7, 40);
    expect_damage(rig, 7, 0, "bad segment header");
    log_rig_remove(rig, 7);
    expect_damage(rig, 7, 0, "missing");
}

static void segment_from_a_diverged_copy_is_damage(void **state) {
    struct log_rig *rig = three_segments(state);
    void *other;
    log_rig_setup(&other);
    ((struct log_rig *)other)->seed = 77;
    struct fs_name name = aof_segment_name(7);
    sim_disk_put(&rig->disk, name.text,
                 sim_disk_contents(&three_segments(&other)->disk, name.text));
    log_rig_teardown(&other);
    expect_damage(rig, 7, 0, "does not continue");
}

static void file_of_another_folder_is_refused_by_name(void **state) {
    struct log_rig *rig = three_segments(state);
    uint8_t bytes[AOF_SEGMENT_HEADER_SIZE];
    aof_segment_encode(&(struct aof_segment_header){.folder = {{1}}, .first_lsn = 2}, bytes);
    sim_disk_put(&rig->disk, aof_segment_name(2).text, slice_make(bytes, sizeof bytes));
    assert_int_equal(log_rig_read(rig, 7), STATUS_DAMAGED);
    assert_error_has(&rig->err, "log-00000000000000000002.aof belongs to another data folder");
    rig->folder.bytes[0]++;
    assert_int_equal(log_rig_read(rig, 7), STATUS_DAMAGED);
    assert_error_has(&rig->err, "HEAD belongs to another data folder");
}

static void one_bad_slot_of_head_does_no_harm(void **state) {
    struct log_rig *rig = three_segments(state);
    for (uint64_t slot = 0; slot < 2; slot++) {
        sim_disk_flip_bit(&rig->disk, AOF_HEAD_NAME, 8 * (slot * 4096 + 45));
        assert_int_equal(log_rig_read(rig, 1), STATUS_NOT_FOUND);
        assert_false(rig->stop.head_lost);
        sim_disk_flip_bit(&rig->disk, AOF_HEAD_NAME, 8 * (slot * 4096 + 45));
    }
}

static void lost_head_is_reported_and_every_segment_counts_as_durable(void **state) {
    struct log_rig *rig = three_segments(state);
    sim_disk_put(&rig->disk, AOF_HEAD_NAME, SLICE("nonsense"));
    log_rig_spoil(rig, 7, 3);
    expect_damage(rig, 7, 0, "bad segment header");
    log_rig_spoil(rig, 7, 3);
    assert_int_equal(log_rig_read(rig, 1), STATUS_NOT_FOUND);
    assert_true(rig->stop.head_lost);
    expect_end(rig, 1, 9, false);
    assert_false(rig->stop.head_lost);
}

static void damage_before_the_checkpoint_does_not_matter(void **state) {
    struct log_rig *rig = three_segments(state);
    log_rig_remove(rig, 1);
    log_rig_spoil(rig, 4, 100);
    expect_end(rig, 7, 9, false);
}

static void log_that_ends_before_the_checkpoint_goes_on_after_it(void **state) {
    expect_end(three_segments(state), 21, 20, false);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        LOG_RIG_TEST(no_log_is_an_empty_log),
        LOG_RIG_TEST(reserved_zeros_are_a_clean_end),
        LOG_RIG_TEST(garbage_after_the_last_frame_is_kept_aside),
        LOG_RIG_TEST(bad_unvouched_frame_is_a_torn_tail_although_good_ones_follow),
        LOG_RIG_TEST(torn_tail_takes_later_segments_with_it),
        LOG_RIG_TEST(bad_header_of_a_segment_newer_than_head_is_a_torn_tail),
        LOG_RIG_TEST(bad_frame_that_a_later_frame_vouches_for_is_damage),
        LOG_RIG_TEST(bad_frame_that_head_vouches_for_is_damage),
        LOG_RIG_TEST(log_that_ends_before_what_head_vouches_for_is_damage),
        LOG_RIG_TEST(missing_segment_is_damage),
        LOG_RIG_TEST(loss_of_the_segment_that_head_names_is_damage),
        LOG_RIG_TEST(segment_from_a_diverged_copy_is_damage),
        LOG_RIG_TEST(file_of_another_folder_is_refused_by_name),
        LOG_RIG_TEST(one_bad_slot_of_head_does_no_harm),
        LOG_RIG_TEST(lost_head_is_reported_and_every_segment_counts_as_durable),
        LOG_RIG_TEST(damage_before_the_checkpoint_does_not_matter),
        LOG_RIG_TEST(log_that_ends_before_the_checkpoint_goes_on_after_it),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
