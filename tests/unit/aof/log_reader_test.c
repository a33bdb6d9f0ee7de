#include "aof/head.h"
#include "tests/unit/support/log_rig.h"

static struct aof_reader *open_reader(struct log_rig *rig, struct aof_reader_options options) {
    struct aof_reader *reader;
    assert_ok(aof_reader_open(rig->fs, &options, &reader, &rig->err));
    return reader;
}

/* Bit N is set if LSN N could be had. */
static uint64_t salvage(struct log_rig *rig, struct aof_reader_options options) {
    uint64_t operations = rig->disk.operations, lsns = 0;
    struct aof_reader *reader = open_reader(rig, options);
    do {
        struct aof_frame frame;
        while (aof_reader_next(reader, &frame, &rig->err) == STATUS_OK) {
            log_rig_check_frame(&frame);
            assert_true(lsns >> frame.first_lsn == 0);
            lsns |= (uint64_t)1 << frame.first_lsn;
        }
    } while (aof_reader_skip_damage(reader, &rig->err) == STATUS_OK);
    aof_reader_close(reader);
    assert_int_equal(rig->disk.operations, operations);
    return lsns;
}

/* Segments 1 and 4, with LSNs 1 to 6. */
static struct log_rig *two_segments(void **state) {
    struct log_rig *rig = *state;
    log_rig_start(rig, 1, AOF_ALWAYS);
    log_rig_append_synced(rig, 3);
    log_rig_finish(rig);
    log_rig_start(rig, 1, AOF_ALWAYS);
    log_rig_append_synced(rig, 3);
    log_rig_finish(rig);
    return rig;
}

static void any_flipped_bit_is_damage_and_costs_at_most_its_frame(void **state) {
    struct log_rig *rig = two_segments(state);
    for (uint64_t segment = 1; segment <= 4; segment += 3) {
        for (uint64_t bit = 0; bit < 8 * log_rig_offset(1, 4); bit++) {
            sim_disk_flip_bit(&rig->disk, aof_segment_name(segment).text, bit);
            assert_int_equal(log_rig_read(rig, 1), STATUS_DAMAGED);
            uint64_t lost = 0, at = bit / 8;
            if (at >= AOF_SEGMENT_HEADER_SIZE)
                lost = 1U << (segment + (at - AOF_SEGMENT_HEADER_SIZE) / RIG_FRAME_SIZE);
            assert_int_equal(salvage(rig, (struct aof_reader_options){0}), 0x7e & ~lost);
            sim_disk_flip_bit(&rig->disk, aof_segment_name(segment).text, bit);
        }
    }
}

static void unsynced_log_cut_at_any_byte_gives_a_prefix_and_takes_new_writes(void **state) {
    for (uint64_t size = AOF_SEGMENT_HEADER_SIZE; size <= log_rig_offset(1, 4); size++) {
        log_rig_teardown(state);
        log_rig_setup(state);
        struct log_rig *rig = *state;
        log_rig_start(rig, 1, AOF_NO);
        log_rig_append(rig, 3);
        log_rig_crash(rig, SIM_KILL);
        log_rig_cut(rig, 1, size);
        log_rig_start(rig, 1, AOF_NO);
        assert_int_equal(rig->lsn, (size - AOF_SEGMENT_HEADER_SIZE) / RIG_FRAME_SIZE);
        log_rig_append_synced(rig, 1);
        log_rig_crash(rig, SIM_POWER_CUT);
        assert_int_equal(log_rig_read(rig, 1), STATUS_NOT_FOUND);
        assert_int_equal(rig->stop.next_lsn, rig->lsn + 1);
    }
}

static void frames_inside_a_value_fool_nobody_even_with_the_right_salt(void **state) {
    struct log_rig *rig = *state;
    log_rig_start(rig, 1, AOF_NO);
    log_rig_append(rig, 1);
    struct aof_head head;
    assert_ok(aof_head_read(rig->fs, &head, &rig->err));
    uint8_t inner[AOF_FRAME_HEADER_SIZE];
    struct aof_frame forged = {
        .first_lsn = 9, .lsn_count = 1, .synced_lsn = 8, .offset = log_rig_offset(1, 9)};
    aof_frame_encode(&forged, head.segment_salt, &(struct aof_packer){0}, inner);
    struct aof_frame outer = {.first_lsn = 2, .lsn_count = 1, .payload = {inner, sizeof inner}};
    assert_ok(aof_writer_append(rig->writer, &outer, false, &rig->err));
    log_rig_crash(rig, SIM_KILL);
    log_rig_spoil(rig, 1, log_rig_offset(1, 2));
    assert_int_equal(log_rig_read(rig, 1), STATUS_NOT_FOUND);
    assert_int_equal(salvage(rig, (struct aof_reader_options){0}), 0x02);
}

static void salvage_passes_over_foreign_and_missing_segments(void **state) {
    struct log_rig *rig = two_segments(state);
    uint8_t bytes[AOF_SEGMENT_HEADER_SIZE];
    aof_segment_encode(&(struct aof_segment_header){.folder = {{1}}, .first_lsn = 5}, bytes);
    sim_disk_put(&rig->disk, aof_segment_name(5).text, slice_make(bytes, sizeof bytes));
    log_rig_remove(rig, 1);
    struct aof_reader_options options = {.from_lsn = 1, .ignore_foreign = true};
    assert_int_equal(salvage(rig, options), 0x70);
}

static void single_segment_is_read_under_any_name(void **state) {
    struct log_rig *rig = two_segments(state);
    sim_disk_put(&rig->disk, "copy", sim_disk_contents(&rig->disk, aof_segment_name(4).text));
    assert_int_equal(salvage(rig, (struct aof_reader_options){.segment = "copy"}), 0x70);
    struct aof_reader *reader = open_reader(rig, (struct aof_reader_options){.segment = "HEAD"});
    assert_int_equal(aof_reader_next(reader, &(struct aof_frame){0}, &rig->err), STATUS_DAMAGED);
    assert_error_has(&rig->err, "HEAD: byte 0: bad segment header");
    aof_reader_close(reader);
}

static void reading_starts_at_any_lsn(void **state) {
    struct log_rig *rig = two_segments(state);
    for (uint64_t lsn = 1; lsn <= 7; lsn++)
        assert_int_equal(salvage(rig, (struct aof_reader_options){.from_lsn = lsn}),
                         0x7eU >> lsn << lsn);
}

static void live_log_is_followed_through_rotations_and_restarts(void **state) {
    struct log_rig *rig = *state;
    struct random random = unit_random();
    struct aof_reader *reader = open_reader(rig, (struct aof_reader_options){0});
    log_rig_start(rig, 1, AOF_EVERYSEC);
    uint64_t seen = 0;
    for (int turn = 0; turn < 200; turn++) {
        log_rig_append(rig, (unsigned)random_below(&random, 3));
        if (random_one_in(&random, 4)) log_rig_rotate(rig);
        if (random_one_in(&random, 3)) sim_host_run_all(&rig->host);
        if (random_one_in(&random, 6)) {
            log_rig_crash(rig, SIM_KILL);
            log_rig_start(rig, 1, AOF_EVERYSEC);
        }
        struct aof_frame frame;
        enum status st;
        while ((st = aof_reader_next(reader, &frame, &rig->err)) == STATUS_OK)
            assert_int_equal(frame.first_lsn, ++seen);
        assert_int_equal(st, STATUS_NOT_FOUND);
        assert_int_equal(seen, rig->lsn);
    }
    aof_reader_close(reader);
}

static void payloads_of_every_size_and_kind_come_back(void **state) {
    struct log_rig *rig = *state;
    struct random random = unit_random();
    struct buffer bytes = {0};
    memset(buffer_extend(&bytes, 2 * MIB), 'x', MIB);
    random_fill(&random, bytes.data + MIB, MIB);
    struct slice payloads[42];
    log_rig_start(rig, 1, AOF_NO);
    for (size_t i = 0; i < COUNT_OF(payloads); i++) {
        size_t size = ((size_t)1 << i % 21) - 1;
        payloads[i] = slice_make(bytes.data + i / 21 * MIB, size);
        struct aof_frame frame = {.first_lsn = 1 + 3 * i, .lsn_count = 3, .payload = payloads[i]};
        assert_ok(aof_writer_append(rig->writer, &frame, false, &rig->err));
    }
    assert_in_range(aof_writer_stats(rig->writer).written_bytes, 2 * MIB, 2 * MIB + 64 * KIB);

    struct aof_reader *reader = open_reader(rig, (struct aof_reader_options){0});
    for (size_t i = 0; i < COUNT_OF(payloads); i++) {
        struct aof_frame frame;
        assert_ok(aof_reader_next(reader, &frame, &rig->err));
        assert_slice_equal(frame.payload, payloads[i]);
    }
    aof_reader_close(reader);
    buffer_free(&bytes);
}

static void packer_rests_after_a_miss_and_then_tries_again(void **state) {
    (void)state;
    uint8_t noise[1000], zeros[1000] = {0};
    random_fill(&(struct random){1}, noise, sizeof noise);
    struct aof_packer packer = {0};
    assert_ptr_equal(aof_pack(&packer, slice_make(noise, sizeof noise)).data, noise);
    int rests = 0;
    while (rests < 1000 && aof_pack(&packer, slice_make(zeros, sizeof zeros)).data == zeros)
        rests++;
    assert_in_range(rests, 100, 999);
    buffer_free(&packer.packed);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        LOG_RIG_TEST(any_flipped_bit_is_damage_and_costs_at_most_its_frame),
        LOG_RIG_TEST(unsynced_log_cut_at_any_byte_gives_a_prefix_and_takes_new_writes),
        LOG_RIG_TEST(frames_inside_a_value_fool_nobody_even_with_the_right_salt),
        LOG_RIG_TEST(salvage_passes_over_foreign_and_missing_segments),
        LOG_RIG_TEST(single_segment_is_read_under_any_name),
        LOG_RIG_TEST(reading_starts_at_any_lsn),
        LOG_RIG_TEST(live_log_is_followed_through_rotations_and_restarts),
        LOG_RIG_TEST(payloads_of_every_size_and_kind_come_back),
        LOG_RIG_TEST(packer_rests_after_a_miss_and_then_tries_again),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
